package io.davit.e2e.bench.subject;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.davit.core.Component;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.StringJoiner;

/** The commands that a program reads from standard input, and the events that it prints. */
public final class Lines {
  interface Handler {
    void handle(String[] words) throws Exception;
  }

  private Lines() {}

  /** Nanoseconds since 1970: the one clock that Java and Go processes can compare. */
  public static long now() {
    return ChronoUnit.NANOS.between(Instant.EPOCH, Instant.now());
  }

  static void say(Object... words) {
    StringJoiner line = new StringJoiner(" ");
    for (Object word : words) {
      line.add(word.toString());
    }
    System.out.println(line);
  }

  /** Runs a component until input ends, so that it never outlives whoever started it. */
  static void run(Component component, Handler handler) throws Exception {
    component.start();
    say("ready");
    Thread commands =
        new Thread(() -> {
          try (component) {
            obey(handler);
          } catch (Exception e) {
            throw new IllegalStateException(e);
          }
        });
    commands.setDaemon(true);
    commands.start();
    component.runUntilShutdown();
  }

  static void run(Component component) throws Exception {
    run(component, words -> {});
  }

  static void obey(Handler handler) throws Exception {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      handler.handle(line.split(" ", -1));
    }
  }
}
