package io.davit.reporter.internal.cnr;

import com.google.common.base.Splitter;
import io.davit.proto.reporter.GetReportContentResponse;
import io.davit.proto.reporter.GroupVersionKind;
import io.davit.proto.reporter.ReportContent;
import io.davit.proto.reporter.ReportField;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/**
 * Saves the values that the API server last accepted, so that after a restart they can still stand
 * in for bad ones. They are saved as a report with a content for each source and field, whose group
 * holds the source's plugins, one to a line, and whose kind the converted kind.
 */
final class LastGood {
  private static final String CHECKPOINT = "reporter-last-good";

  private final ReportCheckpoints checkpoints;
  private Map<Source.Field, List<ReportedValue>> saved = Map.of();

  LastGood(ReportCheckpoints checkpoints) {
    this.checkpoints = checkpoints;
  }

  /** Blocks. */
  Map<Source.Field, List<ReportedValue>> read(
      Function<Map<Source, List<ReportField>>, Map<Source.Field, List<ReportedValue>>> parser) {
    Map<Source, List<ReportField>> fields = new HashMap<>();
    for (ReportContent content :
        checkpoints
            .read(CHECKPOINT, GetReportContentResponse::parseFrom)
            .map(GetReportContentResponse::getContentList)
            .orElse(List.of())) {
      GroupVersionKind from = content.getGroupVersionKind();
      Source source = new Source(Splitter.on('\n').splitToList(from.getGroup()), from.getKind());
      fields.computeIfAbsent(source, any -> new ArrayList<>()).addAll(content.getFieldList());
    }
    saved = parser.apply(fields);
    return saved;
  }

  /** Saves them soon, if they have changed. On the loop. */
  void save(Map<Source.Field, List<ReportedValue>> values) {
    if (values.equals(saved)) {
      return;
    }
    saved = Map.copyOf(values);
    GetReportContentResponse.Builder report = GetReportContentResponse.newBuilder();
    values.forEach((key, each) -> {
      ReportContent.Builder content = report.addContentBuilder();
      content
          .getGroupVersionKindBuilder()
          .setGroup(String.join("\n", key.source().plugins()))
          .setKind(key.source().converted());
      for (ReportedValue value : each) {
        content
            .addFieldBuilder()
            .setFieldType(key.field().type)
            .setFieldName(key.field().goName)
            .setValue(value.bytes());
      }
    });
    checkpoints.save(CHECKPOINT, report.build());
  }
}
