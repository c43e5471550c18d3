package io.davit.reporter.internal;

import com.google.common.base.Ascii;
import io.davit.core.internal.status.Metrics;
import io.davit.reporter.internal.cnr.RejectedField;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * What is set aside now. It logs and counts each problem when it begins, however often the plugin
 * repeats it, and keeps one of each kind per plugin and field. Confined to the loop.
 */
final class RejectedFieldLog {
  private static final Logger log = LoggerFactory.getLogger(RejectedFieldLog.class);

  private record Kind(String plugin, String field, RejectedField.Reason reason) {}

  private final Metrics metrics;
  private Map<Kind, String> current = Map.of();

  RejectedFieldLog(Metrics metrics) {
    this.metrics = metrics;
  }

  void update(List<RejectedField> problems) {
    Map<Kind, String> next = new LinkedHashMap<>();
    for (RejectedField each : problems) {
      Kind kind = new Kind(each.plugin(), each.fieldTag(), each.reason());
      if (next.putIfAbsent(kind, each.message()) == null && !current.containsKey(kind)) {
        log.warn("reporter {}: {}", each.plugin(), each.message());
        String reason = Ascii.toLowerCase(each.reason().name());
        metrics.count(
            "reporter_set_aside",
            "plugin",
            each.plugin(),
            "field",
            each.fieldTag(),
            "reason",
            reason);
      }
    }
    current.forEach((kind, message) -> {
      if (!next.containsKey(kind)) {
        log.info("reporter {}: no longer true: {}", kind.plugin(), message);
      }
    });
    current = next;
  }

  boolean has(RejectedField.Reason reason) {
    return current.keySet().stream().anyMatch(kind -> kind.reason() == reason);
  }

  List<String> of(String plugin) {
    return current.entrySet().stream()
        .filter(each -> each.getKey().plugin().equals(plugin))
        .map(Map.Entry::getValue)
        .toList();
  }
}
