package io.davit.e2e.bench;

import com.google.errorprone.annotations.Immutable;
import java.io.IOException;
import java.util.Locale;

/** A piece of the benchmark that can be run alone. It adds one or more lines to the table. */
enum Row {
  EVICTION(false, CallRows::eviction),
  DEVICE_LIST(false, ChangeRows::deviceList),
  REPORT(false, ChangeRows::report),
  DISCOVERY(false, ChangeRows::discovery),
  KUBELET_RESTART(false, ChangeRows::kubeletRestart),
  ALLOCATE(false, CallRows::allocate),
  HINTS(false, CallRows::hints),
  FIRST_CALLS(false, CallRows::firstCalls),
  THROTTLED(false, CallRows::throttled),
  START(false, FootprintRows::start),
  MEMORY(false, FootprintRows::memory),
  IDLE(false, FootprintRows::idle),
  DRA(true, DraRows::calls),
  PUBLISH(true, AgentRows::publish),
  MANY_REPORTERS(true, AgentRows::manyReporters),
  AGENT(true, AgentRows::footprint),
  CNC_CHANGE(true, ProfileRows::cncChange),
  // Last, since loading its largest size takes longest and is the least loss if time runs out.
  LOOKUP(true, ProfileRows::lookup);

  @Immutable
  interface Measurement {
    void run(Session session) throws IOException, InterruptedException;
  }

  final boolean needsNode;
  final Measurement measurement;

  Row(boolean needsNode, Measurement measurement) {
    this.needsNode = needsNode;
    this.measurement = measurement;
  }

  /** The name on the command line. */
  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT).replace('_', '-');
  }
}
