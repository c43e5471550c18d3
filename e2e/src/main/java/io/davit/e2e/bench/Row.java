package io.davit.e2e.bench;

import static io.davit.e2e.bench.Row.Place.NODE;
import static io.davit.e2e.bench.Row.Place.NO_NODE;
import static io.davit.e2e.bench.Row.Place.OWN_NODE;
import static io.davit.e2e.bench.Row.Table.BACK_TO_BACK;
import static io.davit.e2e.bench.Row.Table.REAL_PACE;

import com.google.errorprone.annotations.Immutable;
import io.davit.e2e.bench.Session.Size;
import java.io.IOException;
import java.util.Locale;
import java.util.Set;

/** A piece of the benchmark that can be run alone. It adds one or more lines to a table. */
enum Row {
  AGENT(REAL_PACE, OWN_NODE, AgentScenario::run),
  DEVICE_PLUGIN(REAL_PACE, NO_NODE, FootprintRows::devicePlugin),
  NRI_PLUGIN(REAL_PACE, NO_NODE, FootprintRows::nriPlugin),
  THROTTLED(REAL_PACE, NO_NODE, FootprintRows::throttled),
  EVICTION(REAL_PACE, NO_NODE, CallRows::pacedEviction),
  CONTAINER_CREATION(REAL_PACE, NODE, CreationRows::addedTime),
  FIRST_CALLS(REAL_PACE, NODE, CallRows::firstCalls),
  DISCOVERY(REAL_PACE, NO_NODE, ChangeRows::discovery),
  KUBELET_RESTART(REAL_PACE, NO_NODE, ChangeRows::kubeletRestart),
  HOT_PLUG(REAL_PACE, NO_NODE, HotPlugRows::hotPlug),
  PUBLISH(REAL_PACE, NODE, AgentRows::publish),
  CNC_CHANGE(REAL_PACE, NODE, ProfileRows::cncChange),
  DRA_PUBLISH(REAL_PACE, OWN_NODE, DraRows::publish),
  USAGE(REAL_PACE, OWN_NODE, UsageRows::containers),
  BUSY_EVICTION(BACK_TO_BACK, NO_NODE, CallRows::eviction),
  DEVICE_LIST(BACK_TO_BACK, NO_NODE, ChangeRows::deviceList),
  REPORT(BACK_TO_BACK, NO_NODE, ChangeRows::report),
  ALLOCATE(BACK_TO_BACK, NO_NODE, CallRows::allocate),
  HINTS(BACK_TO_BACK, NO_NODE, CallRows::hints),
  DRA(BACK_TO_BACK, NODE, DraRows::calls),
  MANY_REPORTERS(BACK_TO_BACK, NODE, AgentRows::manyReporters),
  LOOKUP(BACK_TO_BACK, NODE, ProfileRows::lookup);

  enum Table {
    REAL_PACE("At a node's pace", 3),
    BACK_TO_BACK("Back to back", 1);

    final String title;
    private final int runs;

    Table(String title, int runs) {
      this.title = title;
      this.runs = runs;
    }
  }

  enum Place {
    /** A node's own programs are never idle. */
    NO_NODE,
    NODE,
    /** For a row that leaves its node full. */
    OWN_NODE
  }

  @Immutable
  interface Measurement {
    void run(Session session) throws IOException, InterruptedException;
  }

  final Table table;
  final Place place;
  final Measurement measurement;

  Row(Table table, Place place, Measurement measurement) {
    this.table = table;
    this.place = place;
    this.measurement = measurement;
  }

  /** Each run of the usage row takes over a minute. */
  int defaultRuns() {
    return this == USAGE ? 1 : table.runs;
  }

  Set<Size> defaultSizes() {
    return this == USAGE ? Set.of(Size.USUAL, Size.LARGE) : Set.of(Size.USUAL);
  }

  /** The name on the command line. */
  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT).replace('_', '-');
  }
}
