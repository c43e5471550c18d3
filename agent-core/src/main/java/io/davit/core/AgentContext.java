package io.davit.core;

import io.micrometer.core.instrument.MeterRegistry;
import java.io.IOException;
import java.util.Optional;
import java.util.concurrent.Executor;

/**
 * The settings and services that a running component or plugin may use, from any thread. The tasks,
 * listeners and pages that it adds here end just before it is stopped.
 *
 * <p>Davit implements this interface, and later versions may add methods to it.
 */
public interface AgentContext {
  /**
   * The name of this Kubernetes node.
   *
   * @throws IllegalStateException if neither {@code nodeName} nor {@code $NODE_NAME} is set
   */
  String nodeName();

  /**
   * Its own checkpoints, in the state directory, which is created by the first call. They go by the
   * kind and name of the plugin or component; see {@link CheckpointStore#ownedBy}.
   */
  CheckpointStore checkpoints() throws IOException;

  /** Where metrics go. It discards them unless a registry or an HTTP port was set. */
  MeterRegistry meterRegistry();

  /** The clock that the component follows. Its tasks run as those of {@link #executor} do. */
  Scheduler scheduler();

  /**
   * Runs tasks that may block, up to 16 at once. A throw is logged and shows in health. At the
   * stop, running tasks are interrupted and the others are cancelled.
   */
  Executor executor();

  /**
   * The pods of this node. The first call starts the watch, unless a host already has it. In an
   * agent with no component that can watch pods, the cache stays stale and health says so.
   */
  PodCache pods();

  /**
   * The agent's first component of this type, such as its {@code SpdFetcher}. One that was added
   * later than the caller may not have started yet.
   */
  <T> Optional<T> find(Class<T> type);

  /**
   * Serves plain text at a path of the HTTP endpoint, such as {@code /leases}.
   *
   * @throws IllegalArgumentException if the path is malformed or taken
   */
  void addTextPage(String path, StatusPage page);

  /** As {@link #addTextPage}, for a page that returns JSON. */
  void addJsonPage(String path, StatusPage page);
}
