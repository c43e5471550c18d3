package io.davit.skeleton.internal.route;

import io.davit.core.PluginStatus;
import java.util.concurrent.CompletableFuture;

/** One way in which a plugin reaches one host. Used once, and confined to the loop. */
public interface Route {
  /** Serves and registers, and keeps doing so. The callback is for each crash of the server. */
  void start(Runnable onCrash);

  /** Stops, and removes the socket. The future completes when that is done. */
  CompletableFuture<?> close();

  PluginStatus status();

  /** Whether it cannot serve at all, as opposed to waiting for its host. */
  default boolean broken() {
    return false;
  }
}
