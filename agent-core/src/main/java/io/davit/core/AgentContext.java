package io.davit.core;

import io.micrometer.core.instrument.MeterRegistry;
import java.io.IOException;

/** The settings and services that a running component or plugin may use, from any thread. */
public interface AgentContext {
  /**
   * The name of this Kubernetes node.
   *
   * @throws IllegalStateException if neither {@code nodeName} nor {@code $NODE_NAME} is set
   */
  String nodeName();

  /** The store in the state directory, which is created by the first call. */
  CheckpointStore checkpoints() throws IOException;

  /** Where metrics go. It discards them unless a registry or an HTTP port was set. */
  MeterRegistry meterRegistry();

  /** The clock that the component follows. */
  Scheduler scheduler();
}
