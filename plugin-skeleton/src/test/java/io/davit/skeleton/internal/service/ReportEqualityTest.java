package io.davit.skeleton.internal.service;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.InvalidProtocolBufferException;
import io.davit.proto.reporter.FieldType;
import io.davit.proto.reporter.GetReportContentResponse;
import io.davit.proto.reporter.GroupVersionKind;
import io.davit.proto.reporter.ReportContent;
import io.davit.skeleton.Reports;
import java.util.List;
import org.junit.jupiter.api.Test;

class ReportEqualityTest {
  private static GetReportContentResponse report(ReportContent... contents) {
    return GetReportContentResponse.newBuilder().addAllContent(List.of(contents)).build();
  }

  @Test
  void aReportIsTheSameOnlyAsItsOwnCopy() throws InvalidProtocolBufferException {
    GroupVersionKind kind = Reports.NODE_RESOURCE;
    GroupVersionKind none = GroupVersionKind.getDefaultInstance();
    ReportContent base = Reports.field(kind, FieldType.Spec, "A", "[1]");
    ReportContent other = Reports.field(kind, FieldType.Spec, "B", "[1]");
    List<GetReportContentResponse> reports =
        List.of(
            report(),
            report(base),
            report(other),
            report(base, other),
            report(other, base),
            report(base.toBuilder().addAllField(other.getFieldList()).build()),
            report(base.toBuilder().clearGroupVersionKind().build()),
            report(Reports.field(none, FieldType.Spec, "A", "[1]")),
            report(Reports.field(kind, FieldType.Status, "A", "[1]")),
            report(Reports.field(kind, FieldType.Spec, "A", "[2]")),
            report(Reports.field(kind, FieldType.Spec, "A", "[1] ")));

    for (GetReportContentResponse report : reports) {
      GetReportContentResponse copy = GetReportContentResponse.parseFrom(report.toByteArray());
      assertThat(reports)
          .filteredOn(each -> ReportEquality.same(each, copy))
          .containsExactly(report);
      assertThat(ReportEquality.same(report, null)).isFalse();
    }
  }
}
