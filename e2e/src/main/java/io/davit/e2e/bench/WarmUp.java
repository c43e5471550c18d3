package io.davit.e2e.bench;

import java.io.IOException;

/**
 * Works a stage's processes until their JVMs have all but stopped compiling. A fixed period would
 * be too short on a busy machine, and waste time on an idle one.
 */
final class WarmUp {
  private static final long SLICE_MILLIS = 300;
  private static final double QUIET_SHARE = 0.03;
  private static final int MOST_SLICES_WHEN_NEW = 25;
  private static final int MOST_SLICES_LATER = 5;

  interface Work {
    void doFor(long nominalMillis) throws IOException, InterruptedException;
  }

  private final Side side;
  private final Stage stage;
  private boolean fresh = true;

  WarmUp(Side side, Stage stage) {
    this.side = side;
    this.stage = stage;
  }

  /** Takes longest for the first piece of work. */
  void with(Work work) throws IOException, InterruptedException {
    // Code must run many times before it is optimised, so there are lulls early on.
    long least = fresh ? side.warmUpMillis() / SLICE_MILLIS : 1;
    int most = fresh ? MOST_SLICES_WHEN_NEW : MOST_SLICES_LATER;
    fresh = false;
    for (int slice = 1; slice <= most; slice++) {
      long start = System.nanoTime();
      long before = stage.compilerNanos();
      work.doFor(SLICE_MILLIS);
      double share = (double) (stage.compilerNanos() - before) / (System.nanoTime() - start);
      if (slice >= least && share < QUIET_SHARE) {
        return;
      }
    }
  }
}
