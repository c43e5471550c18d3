package io.davit.reporter;

import io.davit.core.ComponentHealth;
import io.davit.core.internal.Env;
import io.davit.core.internal.Guard;
import io.davit.proto.reporter.GetReportContentResponse;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;

/** Hands one listener the newest report of each plugin, in turn. Confined to the loop. */
final class ListenerQueue {
  private final Env env;
  private final ReportListener listener;
  private final Guard guard;
  private final Map<String, Optional<GetReportContentResponse>> waiting = new LinkedHashMap<>();
  private boolean busy;

  ListenerQueue(Env env, int number, ReportListener listener, Duration timeout) {
    this.env = env;
    this.listener = listener;
    guard = new Guard(env, "report listener " + number, timeout, 1);
  }

  /** An empty report stands for its withdrawal. */
  void changed(String plugin, Optional<GetReportContentResponse> report) {
    waiting.put(plugin, report);
    deliver();
  }

  /** Also to be called now and then, since nothing says when a stuck listener has returned. */
  void deliver() {
    if (busy || waiting.isEmpty() || guard.stuck() > 0) {
      return;
    }
    busy = true;
    var oldest = waiting.entrySet().iterator().next();
    String plugin = oldest.getKey();
    Optional<GetReportContentResponse> report = oldest.getValue();
    waiting.remove(plugin);
    env.then(
        guard.run(
            () -> {
              if (report.isPresent()) {
                listener.onReport(plugin, report.get());
              } else {
                listener.onWithdrawn(plugin);
              }
            }),
        (done, error) -> {
          busy = false;
          deliver();
        });
  }

  ComponentHealth health() {
    return guard.health();
  }

  void close() {
    waiting.clear();
    guard.close();
  }
}
