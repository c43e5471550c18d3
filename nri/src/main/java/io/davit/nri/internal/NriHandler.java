package io.davit.nri.internal;

import static java.util.concurrent.CompletableFuture.completedFuture;

import io.davit.nri.Adjustment;
import io.davit.nri.Resources;
import io.davit.proto.nri.Container;
import io.davit.proto.nri.Event;
import io.davit.proto.nri.LinuxResources;
import io.davit.proto.nri.PodSandbox;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

/**
 * Answers the runtime. Called on the loop, so it must not block.
 *
 * <p>Each future should complete within its budget. Soon after that it is cancelled, and the
 * runtime gets an empty answer. A failed future refuses a sandbox, or a container's creation, start
 * or resize, with its message; for other events it is ignored.
 */
public interface NriHandler {
  /** Comes first on each connection, which ends if the future fails or is late. */
  default CompletableFuture<Map<String, Resources>> synchronize(
      List<PodSandbox> pods, List<Container> containers, Duration budget) {
    return completedFuture(Map.of());
  }

  default CompletableFuture<Adjustment> createContainer(
      PodSandbox pod, Container container, Duration budget) {
    return completedFuture(Adjustment.empty());
  }

  default CompletableFuture<Map<String, Resources>> updateContainer(
      PodSandbox pod, Container container, LinuxResources wanted, Duration budget) {
    return completedFuture(Map.of());
  }

  default CompletableFuture<Map<String, Resources>> stopContainer(
      PodSandbox pod, Container container, Duration budget) {
    return completedFuture(Map.of());
  }

  /** Any other event. One that is about a pod has an empty container. */
  default CompletableFuture<?> event(
      Event event, PodSandbox pod, Container container, Duration budget) {
    return completedFuture(true);
  }

  /** {@link NriClient#isConnected} or {@link NriClient#socketExists} has changed. */
  default void connectionChanged() {}

  /** What {@link #synchronize} needs of a container. Called off the loop, also to warm up. */
  default Container keep(Container container) {
    return container;
  }

  /** If not, {@link #synchronize} gets no pods, and only each container's ID and state. */
  default boolean readsSynchronisation() {
    return true;
  }
}
