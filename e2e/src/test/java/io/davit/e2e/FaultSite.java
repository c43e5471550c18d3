package io.davit.e2e;

import com.google.common.util.concurrent.Uninterruptibles;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.Map;
import tools.jackson.databind.json.JsonMapper;

/**
 * The files that a fault run shares with its processes. The truth is one number, the epoch, from
 * which every plugin derives what it says, and the UID of the one pod that is to be evicted.
 */
record FaultSite(Path root, Path kubeletDir) {
  record Truth(int epoch, String doomed) {
    int gauges() {
      return 3 + epoch % 61;
    }

    int healthyGauges() {
      return gauges() - epoch % 3;
    }

    /** One key is new at each epoch, so the agent has to remember which it wrote. */
    Map<String, String> labels() {
      return Map.of("example.com/epoch", "" + epoch, "example.com/at-" + epoch, "yes");
    }
  }

  Path pluginDir() {
    return root.resolve("plugins");
  }

  /** A small file system of its own, with everybody's state and the CDI files. */
  Path disk() {
    return root.resolve("disk");
  }

  Path cdiDir() {
    return disk().resolve("cdi");
  }

  Path answerOf(long pid) {
    return root.resolve("answer-" + pid);
  }

  /** While this file exists, a plugin that asks for the truth gets an exception. */
  Path throwing() {
    return root.resolve("throwing");
  }

  /** While this file exists, a plugin that asks for the truth waits, deaf to interrupts. */
  Path hanging() {
    return root.resolve("hanging");
  }

  /** An exception that cannot even be printed. */
  private static final class Unspeakable extends IOException {
    private static final long serialVersionUID = 1;

    @Override
    public String getMessage() {
      throw new IllegalStateException("no message");
    }
  }

  Truth truth() throws IOException {
    while (Files.exists(hanging())) {
      Uninterruptibles.sleepUninterruptibly(Duration.ofMillis(50));
    }
    if (Files.exists(throwing())) {
      throw new Unspeakable();
    }
    return JsonMapper.shared().readValue(Files.readString(root.resolve("truth")), Truth.class);
  }

  void tell(Truth truth) throws IOException {
    replace(root.resolve("truth"), truth);
  }

  /** Writes JSON that a reader sees whole or not at all. */
  static void replace(Path file, Object value) throws IOException {
    Path draft = Files.write(Path.of(file + ".new"), JsonMapper.shared().writeValueAsBytes(value));
    Files.move(draft, file, StandardCopyOption.ATOMIC_MOVE);
  }

  /** Notes what a plugin was asked to do, in a way that outlasts a kill. */
  void record(String... words) throws IOException {
    Files.writeString(events(), String.join(" ", words) + "\n", StandardOpenOption.APPEND);
  }

  Path events() {
    return root.resolve("events");
  }
}
