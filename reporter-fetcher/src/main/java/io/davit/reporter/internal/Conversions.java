package io.davit.reporter.internal;

import static io.davit.reporter.internal.cnr.RejectedField.OTHER;

import com.google.common.base.Ascii;
import io.davit.core.ComponentHealth;
import io.davit.core.internal.concurrent.CallGuard;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.status.Metrics;
import io.davit.core.internal.text.Errors;
import io.davit.proto.reporter.GetReportContentResponse;
import io.davit.proto.reporter.GroupVersionKind;
import io.davit.proto.reporter.ReportContent;
import io.davit.proto.reporter.ReportField;
import io.davit.reporter.ReportConverter;
import io.davit.reporter.internal.cnr.RejectedField;
import io.davit.reporter.internal.cnr.RejectedField.Reason;
import io.davit.reporter.internal.cnr.Source;
import io.davit.skeleton.Reports;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeoutException;

/** Sorts reported fields by kind, and converts those of other kinds. It blocks; for one thread. */
public final class Conversions {
  private static final Duration TIMEOUT = Duration.ofSeconds(2);
  static final Duration RETRY_AFTER = Duration.ofMinutes(1);
  // Fields that it never returns from cost two: with the other plugins' fields, and alone.
  private static final int THREADS = 16;

  private final Map<GroupVersionKind, Conversion> conversions = new HashMap<>();
  private final boolean publishing;

  /** Unless {@code publishing}, other kinds are no fault: they may be meant for a listener. */
  Conversions(
      EventLoop loop,
      Metrics metrics,
      Map<GroupVersionKind, ReportConverter> converters,
      boolean publishing) {
    this.publishing = publishing;
    converters.forEach(
        (kind, each) -> conversions.put(kind, new Conversion(loop, metrics, kind, each)));
  }

  /** Takes the last results of an earlier run. */
  void restore(Map<Source, List<ReportField>> published) {
    for (Conversion conversion : conversions.values()) {
      published.forEach((source, fields) -> {
        if (source.converted().equals(conversion.kind)) {
          conversion.source = source;
          conversion.result =
              ReportContent.newBuilder()
                  .setGroupVersionKind(Reports.NODE_RESOURCE)
                  .addAllField(fields)
                  .build();
        }
      });
    }
  }

  /** Returns the fields of the CustomNodeResource, and adds to {@code problems} what is lost. */
  Map<Source, List<ReportField>> convert(
      Map<String, GetReportContentResponse> reports, List<RejectedField> problems) {
    Map<GroupVersionKind, Map<String, List<ReportField>>> byKind = new LinkedHashMap<>();
    reports.forEach((plugin, report) -> {
      for (ReportContent content : report.getContentList()) {
        if (content.hasGroupVersionKind()) {
          byKind
              .computeIfAbsent(content.getGroupVersionKind(), kind -> new TreeMap<>())
              .computeIfAbsent(plugin, name -> new ArrayList<>())
              .addAll(content.getFieldList());
        }
      }
    });
    Map<Source, List<ReportField>> fields = new LinkedHashMap<>();
    byKind.forEach((kind, byPlugin) -> {
      Conversion conversion = conversions.get(kind);
      if (conversion == null) {
        byPlugin.forEach((plugin, each) -> take(Source.of(plugin), kind, each, fields, problems));
        return;
      }
      conversion.update(byPlugin);
      problems.addAll(conversion.problems);
      ReportContent result = conversion.result;
      if (result.hasGroupVersionKind()) {
        take(
            conversion.source,
            result.getGroupVersionKind(),
            result.getFieldList(),
            fields,
            problems);
      }
    });
    return fields;
  }

  private void take(
      Source source,
      GroupVersionKind kind,
      List<ReportField> reported,
      Map<Source, List<ReportField>> fields,
      List<RejectedField> problems) {
    if (kind.equals(Reports.NODE_RESOURCE)) {
      fields.put(source, reported);
    } else if (publishing) {
      String why =
          describe(kind)
              + " is set aside: only "
              + describe(Reports.NODE_RESOURCE)
              + " is published";
      problems.addAll(source.setAside(OTHER, Reason.UNKNOWN_KIND, why));
    }
  }

  /** Not live once a converter has no thread left. Any thread. */
  ComponentHealth health() {
    return conversions.values().stream()
        .map(conversion -> conversion.guard.health())
        .reduce(ComponentHealth.OK, ComponentHealth::and);
  }

  /** Any thread. */
  void close() {
    conversions.values().forEach(conversion -> conversion.guard.close());
  }

  public static String describe(GroupVersionKind kind) {
    return Ascii.truncate(
        kind.getGroup() + "/" + kind.getVersion() + " " + kind.getKind(), 200, "...");
  }

  /** One converter, with its latest input and its last good result. */
  private static final class Conversion {
    final EventLoop loop;
    final String kind;
    final ReportConverter converter;
    final CallGuard guard;
    final List<RejectedField> problems = new ArrayList<>();
    // Running out of time holds up all publishing, so these plugins are left out until the retry.
    final Map<String, CompletionException> overdue = new HashMap<>();
    Map<String, List<ReportField>> input = Map.of();
    long triedAt;
    Source source = new Source(List.of(), "");
    ReportContent result = ReportContent.getDefaultInstance();

    Conversion(EventLoop loop, Metrics metrics, GroupVersionKind kind, ReportConverter converter) {
      this.loop = loop;
      this.kind = describe(kind);
      this.converter = converter;
      guard = new CallGuard(loop, metrics, "the converter of " + this.kind, TIMEOUT, THREADS);
    }

    void update(Map<String, List<ReportField>> byPlugin) {
      boolean retry = !problems.isEmpty() && loop.nanoTime() - triedAt >= RETRY_AFTER.toNanos();
      if (byPlugin.equals(input) && !retry) {
        return;
      }
      input = byPlugin;
      if (retry && guard.stuck() == 0) {
        overdue.clear();
      }
      if (retry || overdue.isEmpty()) {
        triedAt = loop.nanoTime();
      }
      problems.clear();
      overdue.keySet().retainAll(byPlugin.keySet());
      Map.copyOf(overdue).forEach(this::blame);
      Map<String, List<ReportField>> usable = new TreeMap<>(byPlugin);
      usable.keySet().removeAll(overdue.keySet());
      try {
        try {
          convert(usable);
        } catch (CompletionException e) {
          if (usable.size() == 1) {
            throw e;
          }
          // Each time-out holds up all publishing, so the search allows only so many.
          int limit = overdue.size() + THREADS / 2;
          usable
              .entrySet()
              .removeIf(
                  each -> overdue.size() < limit && failsAlone(each.getKey(), each.getValue()));
          convert(usable);
        }
      } catch (CompletionException e) {
        usable.keySet().forEach(plugin -> blame(plugin, e));
      }
      if (!byPlugin.keySet().containsAll(source.plugins())) {
        result = ReportContent.getDefaultInstance(); // It holds what a departed plugin reported.
      }
    }

    private void convert(Map<String, List<ReportField>> byPlugin) {
      if (!byPlugin.isEmpty()) {
        result = call(byPlugin.values().stream().flatMap(List::stream).toList());
        source = new Source(List.copyOf(byPlugin.keySet()), kind);
      }
    }

    private boolean failsAlone(String plugin, List<ReportField> fields) {
      try {
        var _ = call(List.copyOf(fields));
        return false;
      } catch (CompletionException e) {
        blame(plugin, e);
        return true;
      }
    }

    private ReportContent call(List<ReportField> fields) {
      return guard.call(() -> converter.convert(fields)).join();
    }

    private void blame(String plugin, CompletionException error) {
      if (error.getCause() instanceof TimeoutException) {
        overdue.put(plugin, error);
      }
      String why = kind + " is set aside: its converter failed: " + Errors.describe(error);
      problems.add(new RejectedField(plugin, OTHER, Reason.CONVERTER_FAILED, why));
    }
  }
}
