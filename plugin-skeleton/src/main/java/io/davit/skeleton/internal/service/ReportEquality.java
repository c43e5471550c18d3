package io.davit.skeleton.internal.service;

import io.davit.proto.reporter.GetReportContentResponse;
import io.davit.proto.reporter.ReportContent;
import io.davit.proto.reporter.ReportField;
import java.util.List;
import java.util.function.BiPredicate;
import org.jspecify.annotations.Nullable;

/** Compares reports in wide steps, where protobuf's {@code equals} goes byte by byte. */
public final class ReportEquality {
  private ReportEquality() {}

  /** Whether the two report the same values, in the same order. */
  public static boolean same(
      GetReportContentResponse report, @Nullable GetReportContentResponse earlier) {
    return earlier != null
        && pairwise(report.getContentList(), earlier.getContentList(), ReportEquality::sameContent);
  }

  private static boolean sameContent(ReportContent one, ReportContent other) {
    return one.hasGroupVersionKind() == other.hasGroupVersionKind()
        && one.getGroupVersionKind().equals(other.getGroupVersionKind())
        && pairwise(one.getFieldList(), other.getFieldList(), ReportEquality::sameField);
  }

  private static boolean sameField(ReportField one, ReportField other) {
    return one.getFieldTypeValue() == other.getFieldTypeValue()
        && one.getFieldName().equals(other.getFieldName())
        && one.getValue().asReadOnlyByteBuffer().equals(other.getValue().asReadOnlyByteBuffer());
  }

  private static <T> boolean pairwise(List<T> some, List<T> others, BiPredicate<T, T> same) {
    boolean equal = some.size() == others.size();
    for (int i = 0; equal && i < some.size(); i++) {
      equal = same.test(some.get(i), others.get(i));
    }
    return equal;
  }
}
