package io.davit.examples;

import java.io.PrintWriter;
import java.io.StringWriter;

/** How a command line ended, when run in this JVM. */
record Outcome(int exitCode, String out, String err) {
  static Outcome of(String... args) throws ClassNotFoundException {
    StringWriter out = new StringWriter();
    StringWriter err = new StringWriter();
    int exitCode = Main.run(args, new PrintWriter(out), new PrintWriter(err));
    return new Outcome(exitCode, out.toString(), err.toString());
  }
}
