package io.davit.nri;

import io.davit.proto.nri.Container;
import io.davit.proto.nri.LinuxResources;
import io.davit.proto.nri.PodSandbox;
import io.davit.skeleton.GenericPlugin;
import io.davit.skeleton.PluginContext;
import java.util.List;
import java.util.Map;

/**
 * A plugin of the container runtime's Node Resource Interface (NRI). Give it a {@link #name},
 * override the events that it wants, and add it to an {@link NriPluginManager}. The name may have
 * letters, digits, {@code _}, {@code .}, {@code +} and {@code -}.
 *
 * <p>Methods run on worker threads, one at a time unless an earlier call is stuck. The runtime
 * handles no other container meanwhile, so be quick. A call that passes the manager's {@code
 * callTimeout} is interrupted, and the runtime goes on without its answer.
 *
 * <p>A throw from {@link #runPodSandbox}, {@link #createContainer}, {@link #startContainer} or
 * {@link #updateContainer} fails that step, and the kubelet tries it again. Throw {@link
 * RefusedException} to do so on purpose. A throw from another event is only logged.
 *
 * <p>Updates are maps from a container's ID to its new settings. An unknown ID is passed over.
 */
public interface NriPlugin extends GenericPlugin {
  /** From 0 to 99. The runtime calls plugins with a lower index first. It is read once. */
  default int index() {
    return 50;
  }

  /**
   * What exists now. Called on each connection, before any event; nothing that happened while the
   * plugin was away is replayed. After a throw or a time-out the manager connects again.
   *
   * @return updates of these containers
   */
  default Map<String, Resources> synchronize(List<PodSandbox> pods, List<Container> containers)
      throws Exception {
    return Map.of();
  }

  /**
   * The updates to make outside any event. Called after {@link PluginContext#changed()}, once the
   * plugin is connected. It is called again, with back-off, if it throws or the runtime fails an
   * update, so return what should hold, not only what is new.
   */
  default Map<String, Resources> updates() throws Exception {
    return Map.of();
  }

  /** A pod has got its sandbox, and has no containers yet. */
  default void runPodSandbox(PodSandbox pod) throws Exception {}

  /** A pod's sandbox is being stopped. */
  default void stopPodSandbox(PodSandbox pod) throws Exception {}

  /** A pod's sandbox is being removed. */
  default void removePodSandbox(PodSandbox pod) throws Exception {}

  /**
   * A container is being created, and shows what earlier plugins have changed. Each restart makes a
   * new container, with a new ID. If two plugins set the same thing, the creation fails.
   */
  default Adjustment createContainer(PodSandbox pod, Container container) throws Exception {
    return Adjustment.empty();
  }

  /** A container has been created, with every plugin's changes. */
  default void postCreateContainer(PodSandbox pod, Container container) throws Exception {}

  /** A container is about to run its first instruction. */
  default void startContainer(PodSandbox pod, Container container) throws Exception {}

  /** A container has started. */
  default void postStartContainer(PodSandbox pod, Container container) throws Exception {}

  /**
   * The kubelet is changing a container's resources, as in a resize.
   *
   * @return updates of any containers; those of this one override what the kubelet wants
   */
  default Map<String, Resources> updateContainer(
      PodSandbox pod, Container container, LinuxResources wanted) throws Exception {
    return Map.of();
  }

  /** The kubelet has changed a container's resources. */
  default void postUpdateContainer(PodSandbox pod, Container container) throws Exception {}

  /**
   * A container has ended, or its creation or start has failed.
   *
   * @return updates of other containers
   */
  default Map<String, Resources> stopContainer(PodSandbox pod, Container container)
      throws Exception {
    return Map.of();
  }

  /** A container is being removed. */
  default void removeContainer(PodSandbox pod, Container container) throws Exception {}
}
