package io.davit.e2e;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A command line and environment for {@link RealNode#start}. */
final class Launch {
  static final String JAVA = System.getProperty("java.home") + "/bin/java";
  static final String EXAMPLES =
      Path.of("../examples/target/davit-examples.jar").toAbsolutePath().normalize().toString();

  final String name;
  final List<String> command = new ArrayList<>();
  final Map<String, String> environment = new HashMap<>();

  private Launch(String name, List<String> program, String... args) {
    this.name = name;
    command.addAll(program);
    command.addAll(List.of(args));
  }

  /** A command of the examples jar, as in {@code example("eni", "--shared", "8")}. */
  static Launch example(String command, String... args) {
    Launch launch = java(command, List.of("-jar", EXAMPLES, command), args);
    return RealNode.isEmulated() ? launch.jvm("-XX:AOTCache=target/vm.aot") : launch;
  }

  /** A main class on the test class path. */
  static Launch mainClass(Class<?> main, String... args) {
    String classPath = System.getProperty("java.class.path");
    return java(main.getSimpleName(), List.of("-cp", classPath, main.getName()), args);
  }

  /** A test's main class with only the examples jar beside it, under this name in the logs. */
  static Launch besideExamples(String name, Class<?> main, String... args) {
    return java(name, List.of("-cp", EXAMPLES + ":target/test-classes", main.getName()), args);
  }

  /** A program that {@code build-go} put in {@code target/bin}. */
  static Launch go(String program, String... args) {
    return of(Path.of("target/bin", program).toAbsolutePath().toString(), args);
  }

  /** Any program. */
  static Launch of(String program, String... args) {
    return new Launch(Path.of(program).getFileName().toString(), List.of(program), args);
  }

  private static Launch java(String name, List<String> target, String... args) {
    List<String> program = new ArrayList<>(List.of(JAVA, "-XX:TieredStopAtLevel=1"));
    if (RealNode.isEmulated()) {
      // Under emulation, verifying classes and a second collector thread cost many seconds.
      program.addAll(
          List.of(
              "-XX:+UseSerialGC",
              "-XX:+UnlockDiagnosticVMOptions",
              "-XX:-BytecodeVerificationRemote",
              "-XX:-PrintWarnings"));
    }
    program.addAll(target);
    return new Launch(name, program, args);
  }

  /** Adds options for the JVM of an example or a main class. */
  Launch jvm(String... options) {
    command.addAll(2, List.of(options));
    return this;
  }

  Launch env(String variable, String value) {
    environment.put(variable, value);
    return this;
  }

  /** Runs with another identity than the administrator's; see {@link RealNode#account}. */
  Launch kubeconfig(Path file) {
    return env("KUBECONFIG", file.toString());
  }
}
