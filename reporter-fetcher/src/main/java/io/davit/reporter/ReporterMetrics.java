package io.davit.reporter;

import io.davit.core.internal.ComponentRuntime;

/** The writer's metrics, under Katalyst's names and tags. */
record ReporterMetrics(ComponentRuntime runtime) {
  private static final String WRITER = "cnr-reporter";

  void countWriter(String name) {
    runtime.metrics().count(name, "reporterName", WRITER);
  }

  void countUpdate(boolean status, boolean success) {
    String field = status ? "status" : "spec";
    String outcome = success ? "success" : "failed";
    runtime
        .metrics()
        .count("reporter_update", "reporterName", WRITER, "field", field, "status", outcome);
  }

  void time(String name, Runnable work) {
    long start = runtime.loop().nanoTime();
    try {
      work.run();
    } finally {
      runtime.metrics().cost(name, runtime.loop().nanoTime() - start);
    }
  }
}
