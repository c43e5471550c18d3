package io.davit.core.internal.grpc;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.function.BooleanSupplier;

/**
 * The settings of gRPC's shaded Netty that only system properties reach. It loads none of Netty.
 */
public final class NettyProperties {
  private static final String PREFIX = "io.grpc.netty.shaded.io.netty.";

  private NettyProperties() {}

  /** Makes the start quicker and quieter. Only for whoever owns the process. */
  public static void tuneProcess() {
    Map.of(
            // Netty would list the network interfaces to number its channels, and warn if none has
            // a hardware address. The numbers never leave the process.
            "machineId", "00:00:00:00:00:01",
            "processId", "1",
            // These load the flight recorder, and a second kind of allocator that gRPC never uses.
            "jfr.enabled", "false",
            "allocator.type", "pooled")
        .forEach((key, value) -> System.getProperties().putIfAbsent(PREFIX + key, value));
  }

  /**
   * Runs Netty's probe for epoll, whose answer Netty keeps. Its library is built for glibc and can
   * crash a JVM on musl, and gRPC would probe for it on its own, so there the probe is made to
   * fail.
   */
  static synchronized boolean probeSafely(BooleanSupplier probe) {
    if (!onMusl()) {
      return probe.getAsBoolean();
    }
    String key = PREFIX + "transport.noNative";
    String before = System.setProperty(key, "true");
    try {
      return probe.getAsBoolean();
    } finally {
      System.getProperties().compute(key, (_, value) -> before);
    }
  }

  private static boolean onMusl() {
    try {
      return Files.readString(Path.of("/proc/self/maps"), StandardCharsets.ISO_8859_1)
          .contains("ld-musl");
    } catch (IOException e) {
      return true; // NIO is safe everywhere
    }
  }
}
