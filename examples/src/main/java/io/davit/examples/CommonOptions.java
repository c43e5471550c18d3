package io.davit.examples;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.Component;
import java.net.InetAddress;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options that every long-running command has, as a picocli {@code @Mixin}. */
final class CommonOptions {
  @Option(
      names = "--plugin-dir",
      paramLabel = "DIR",
      description = "Where plugins meet their host; repeatable. Default: the host's standard one.")
  private List<Path> pluginDirs = new ArrayList<>();

  @Option(
      names = "--state-dir",
      paramLabel = "DIR",
      description = "Where checkpoints are kept. Default: /var/lib/davit.")
  private @Nullable Path stateDir;

  @Option(
      names = "--node-name",
      paramLabel = "NAME",
      description = "This Kubernetes node. Default: $NODE_NAME.")
  private @Nullable String nodeName;

  @Option(
      names = "--http-port",
      paramLabel = "PORT",
      description = "Serve /healthz, /readyz, /metrics and /plugins. Default: off.")
  private @Nullable Integer httpPort;

  @Option(
      names = "--http-address",
      paramLabel = "ADDRESS",
      description = "The address for --http-port. Default: loopback.")
  private @Nullable InetAddress httpAddress;

  /** Sets what was given on the command line, and leaves the builder's defaults otherwise. */
  @CanIgnoreReturnValue
  <B extends Component.Builder<B>> B applyTo(B builder) {
    if (httpAddress != null && httpPort == null) {
      throw new IllegalArgumentException("--http-address needs --http-port");
    }
    pluginDirs.forEach(builder::pluginDir);
    Optional.ofNullable(stateDir).ifPresent(builder::stateDir);
    Optional.ofNullable(nodeName).ifPresent(builder::nodeName);
    Optional.ofNullable(httpPort).ifPresent(builder::httpPort);
    Optional.ofNullable(httpAddress).ifPresent(builder::httpAddress);
    return builder;
  }
}
