package io.davit.core.internal;

import static java.util.stream.Collectors.joining;

import com.google.common.collect.ImmutableMap;
import io.davit.core.internal.status.PrometheusText;
import java.security.CodeSource;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Refuses versions of other libraries that cannot work, which an application's build may have
 * chosen. It tries what is needed instead of reading version numbers, since a jar that merges
 * others keeps none.
 */
public final class Dependencies {
  private static final String NETTY = "io.grpc.netty.shaded.io.netty.";
  private static final Artifact GRPC_NETTY =
      new Artifact("io.grpc:grpc-netty-shaded", NETTY + "util.AsciiString");
  private static final List<Artifact> GRPC =
      List.of(
          new Artifact("io.grpc:grpc-api", "io.grpc.Status"),
          GRPC_NETTY,
          new Artifact("io.grpc:grpc-inprocess", "io.grpc.inprocess.InProcessSocketAddress"));

  /** A library, as {@code group:artifact}, and the name of a class that all its versions have. */
  public record Artifact(String name, String className) {
    /** From the name of its jar. */
    Optional<String> version() {
      String jar = name.substring(name.indexOf(':') + 1) + "-";
      return location()
          .map(Pattern.compile(".*/" + jar + "(\\d[^/]*)\\.jar[!/]*")::matcher)
          .filter(Matcher::matches)
          .map(found -> found.group(1));
    }

    private Optional<String> location() {
      try {
        CodeSource source = load(className).getProtectionDomain().getCodeSource();
        return Optional.of(source == null ? "the runtime" : String.valueOf(source.getLocation()));
      } catch (ClassNotFoundException | LinkageError missing) {
        return Optional.empty();
      }
    }

    String describe() {
      return name + " " + version().or(() -> location().map(at -> "in " + at)).orElse("(missing)");
    }
  }

  /** Uses a library, and throws if it is not as expected. */
  public interface Probe {
    Object run() throws Exception;
  }

  private Dependencies() {}

  /** Checks what every component uses. It loads little that the start would not. */
  public static void checkCore() {
    require(
        "3.25, or 4.28 or later",
        () ->
            List.of(
                load("com.google.protobuf.GeneratedMessageV3"),
                load("com.google.protobuf.MapFieldBuilder")),
        List.of(
            new Artifact("com.google.protobuf:protobuf-java", "com.google.protobuf.ByteString")));
    require(
        "31.0 or later",
        () -> ImmutableMap.builder().buildOrThrow(),
        List.of(new Artifact("com.google.guava:guava", "com.google.common.base.Preconditions")));
    require("1.83 or later", () -> load(NETTY + "channel.IoHandlerFactory"), List.of(GRPC_NETTY));
    // These call each other's internals, which change with each minor version.
    if (GRPC.stream()
            .flatMap(artifact -> artifact.version().stream())
            .map(version -> version.replaceFirst("^(\\d+\\.\\d+).*", "$1"))
            .distinct()
            .count()
        > 1) {
      throw refusal("one version of all three; import io.grpc:grpc-bom", GRPC, null);
    }
  }

  /** Checks what the HTTP endpoint's metrics use. */
  public static void checkPrometheus() {
    require(
        "Micrometer 1.13 or later, with its own Prometheus client;"
            + " import io.micrometer:micrometer-bom",
        () -> PrometheusText.tryOut(), // a method reference would be linked before the probe
        List.of(
            new Artifact("io.micrometer:micrometer-core", "io.micrometer.core.instrument.Tag"),
            new Artifact(
                "io.micrometer:micrometer-registry-prometheus",
                "io.micrometer.prometheusmetrics.PrometheusNamingConvention"),
            new Artifact(
                "io.prometheus:prometheus-metrics-model",
                "io.prometheus.metrics.model.snapshots.Labels")));
  }

  /**
   * Runs the probe.
   *
   * @param needed completes "Davit needs ..."
   * @throws IllegalStateException naming the artifacts and their versions, if the probe fails
   */
  public static void require(String needed, Probe probe, List<Artifact> artifacts) {
    try {
      var _ = probe.run();
    } catch (Exception | LinkageError e) {
      throw refusal(needed, artifacts, e);
    }
  }

  private static IllegalStateException refusal(
      String needed, List<Artifact> artifacts, @Nullable Throwable cause) {
    String found = artifacts.stream().map(Artifact::describe).collect(joining(", "));
    return new IllegalStateException(
        "the class path has " + found + ", but Davit needs " + needed, cause);
  }

  private static Class<?> load(String name) throws ClassNotFoundException {
    return Class.forName(name, false, Dependencies.class.getClassLoader());
  }
}
