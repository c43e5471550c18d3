package io.davit.skeleton.internal.route;

import io.grpc.Channel;
import io.grpc.ServerServiceDefinition;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** What a {@link Route} needs to know of the plugin that it brings to a host. */
public interface RoutedPlugin {
  /** The protocol's word for the kind, as in GetInfo. */
  String type();

  /** The plugin's own name, for sockets and logs. */
  String name();

  /** The name by which the host knows the plugin. */
  String registeredName();

  List<String> versions();

  /** The gRPC services. Called for each new socket, on any thread; create guards elsewhere. */
  List<ServerServiceDefinition> services();

  /**
   * Exercises the call path through a socket that no host can see yet, without running the author's
   * code. Called on any thread.
   */
  CompletableFuture<?> warmUp(Channel channel);

  /** A host that found the socket by watching has accepted the plugin. Called on the loop. */
  void accepted();
}
