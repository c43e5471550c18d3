package io.davit.reporter.internal.cnr;

import static io.davit.reporter.internal.cnr.RejectedField.OTHER;

import com.google.common.base.Ascii;
import com.google.protobuf.ByteString;
import io.davit.proto.reporter.FieldType;
import io.davit.proto.reporter.ReportField;
import io.davit.reporter.internal.cnr.RejectedField.Reason;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Turns reported fields into checked values. It parses only what changed, and where a new value is
 * bad the source's last good one stands in. For one thread.
 */
public final class ReportParser {
  /** etcd stores 1.5 MiB, and a dry run does not tell whether an object would fit. */
  static final int MAX_TOTAL_BYTES = 1 << 20;

  private record Parsed(
      List<ByteString> raw, @Nullable List<ReportedValue> good, @Nullable String error) {}

  private Map<Source.Field, Parsed> previous = Map.of();

  /** Returns the values to publish, and adds to {@code problems} what it leaves out. */
  public Map<Source.Field, List<ReportedValue>> parse(
      Map<Source, List<ReportField>> reported, List<RejectedField> problems) {
    Map<Source.Field, Parsed> current = new HashMap<>();
    Map<Source.Field, List<ReportedValue>> values = new LinkedHashMap<>();
    group(reported, problems)
        .forEach((key, raw) -> {
          Parsed parsed = parse(key.field(), raw, previous.get(key));
          current.put(key, parsed);
          if (parsed.error() != null) {
            problems.addAll(key.setAside(Reason.MALFORMED, parsed.error()));
          }
          if (parsed.good() != null) {
            values.put(key, parsed.good());
          }
        });
    previous = current;
    fit(values, problems);
    return values;
  }

  private static Parsed parse(CnrField field, List<ByteString> raw, @Nullable Parsed old) {
    if (old != null && old.raw().equals(raw)) {
      return old;
    }
    try {
      return new Parsed(raw, raw.stream().map(b -> ReportedValue.parse(field, b)).toList(), null);
    } catch (IllegalArgumentException e) {
      return new Parsed(raw, old == null ? null : old.good(), e.getMessage());
    }
  }

  private static Map<Source.Field, List<ByteString>> group(
      Map<Source, List<ReportField>> reported, List<RejectedField> problems) {
    Map<Source.Field, List<ByteString>> grouped = new LinkedHashMap<>();
    reported.forEach((source, fields) -> {
      for (ReportField each : fields) {
        CnrField.of(each)
            .ifPresentOrElse(
                field ->
                    grouped
                        .computeIfAbsent(new Source.Field(source, field), k -> new ArrayList<>())
                        .add(each.getValue()),
                () -> problems.addAll(source.setAside(OTHER, Reason.UNKNOWN_FIELD, unknown(each))));
      }
    });
    return grouped;
  }

  private static String unknown(ReportField field) {
    FieldType type = field.getFieldType();
    return "%s.%s is set aside: the fields that a plugin may report there are %s"
        .formatted(type, Ascii.truncate(field.getFieldName(), 64, "..."), CnrField.namesIn(type));
  }

  /** Drops the largest first, so that one greedy plugin does not crowd out the rest. */
  private static void fit(
      Map<Source.Field, List<ReportedValue>> values, List<RejectedField> problems) {
    Map<Source.Field, Long> sizes = new LinkedHashMap<>();
    values.forEach(
        (key, each) -> sizes.put(key, each.stream().mapToLong(ReportedValue::size).sum()));
    long total = 0;
    for (var size : sizes.entrySet().stream().sorted(Map.Entry.comparingByValue()).toList()) {
      total += size.getValue();
      if (total > MAX_TOTAL_BYTES) {
        values.remove(size.getKey());
        String why =
            "its %s bytes would take all plugins' fields together over %s bytes"
                .formatted(size.getValue(), MAX_TOTAL_BYTES);
        problems.addAll(size.getKey().setAside(Reason.TOO_LARGE, why));
      }
    }
  }
}
