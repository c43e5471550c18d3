package io.davit.reporter.internal.cnr;

import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.status.Metrics;

/** The writer's metrics, under Katalyst's names and tags. */
record ReporterMetrics(EventLoop loop, Metrics metrics) {
  private static final String WRITER = "cnr-reporter";

  void countWriter(String name) {
    metrics.count(name, "reporterName", WRITER);
  }

  void countUpdate(boolean status, boolean success) {
    String field = status ? "status" : "spec";
    String outcome = success ? "success" : "failed";
    metrics.count("reporter_update", "reporterName", WRITER, "field", field, "status", outcome);
  }

  void time(String name, Runnable work) {
    long start = loop.nanoTime();
    try {
      work.run();
    } finally {
      metrics.cost(name, loop.nanoTime() - start);
    }
  }
}
