package io.davit.e2e.bench;

import com.google.common.base.Throwables;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** A row's lines of the table. One that fails or runs out of time keeps what it has measured. */
record Outcome(List<String> lines, boolean complete) {
  private static final Duration STOPPING = Duration.ofSeconds(5);

  static Outcome of(String row, Row.Measurement measurement, Session session, Duration limit)
      throws InterruptedException {
    if (limit.isNegative()) {
      return new Outcome(List.of(failure(row, "no time was left")), false);
    }
    FutureTask<Boolean> task =
        new FutureTask<>(() -> {
          measurement.run(session);
          return true;
        });
    Thread thread = new Thread(task, "bench-" + row);
    thread.setDaemon(true);
    thread.start();
    String problem = null;
    try {
      task.get(limit.toMillis(), TimeUnit.MILLISECONDS);
    } catch (ExecutionException e) {
      System.err.print(row + " failed: " + Throwables.getStackTraceAsString(e));
      problem = "it failed";
    } catch (TimeoutException e) {
      thread.interrupt();
      thread.join(STOPPING.toMillis());
      problem = "it ran out of time";
    }
    List<String> lines = new ArrayList<>();
    session.figures().stream().filter(Figure::isMeasured).map(Figure::markdown).forEach(lines::add);
    if (problem != null) {
      lines.add(failure(row, problem));
    }
    return new Outcome(lines, problem == null);
  }

  static String failure(String row, String problem) {
    return "| " + row + " | **incomplete**: " + problem + " |";
  }
}
