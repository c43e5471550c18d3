package io.davit.reporter;

import io.davit.core.internal.Env;

/** The writer's metrics, under Katalyst's names and tags. */
record ReporterMetrics(Env env) {
  private static final String WRITER = "cnr-reporter";

  void countWriter(String name) {
    env.metrics().count(name, "reporterName", WRITER);
  }

  void countUpdate(boolean status, boolean success) {
    String field = status ? "status" : "spec";
    String outcome = success ? "success" : "failed";
    env.metrics()
        .count("reporter_update", "reporterName", WRITER, "field", field, "status", outcome);
  }

  void time(String name, Runnable work) {
    long start = env.nanoTime();
    try {
      work.run();
    } finally {
      env.metrics().cost(name, env.nanoTime() - start);
    }
  }
}
