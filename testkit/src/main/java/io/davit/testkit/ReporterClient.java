package io.davit.testkit;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.internal.grpc.Rpc;
import io.davit.proto.reporter.Empty;
import io.davit.proto.reporter.GetReportContentResponse;
import io.davit.proto.reporter.ReportContent;
import io.davit.proto.reporter.ReporterPluginGrpc;
import io.grpc.Channel;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Predicate;

/** A reporter plugin as {@link FakeKatalyst} sees it, with a stream open to it. */
public final class ReporterClient {
  private final Channel channel;
  private final List<List<ReportContent>> streamed = new CopyOnWriteArrayList<>();

  ReporterClient(Channel channel) {
    this.channel = channel;
    Rpc.stream(
        channel,
        ReporterPluginGrpc.getListAndWatchReportContentMethod(),
        Empty.getDefaultInstance(),
        (GetReportContentResponse report) -> streamed.add(report.getContentList()),
        status -> {});
  }

  /** Calls GetReportContent. */
  public List<ReportContent> report() {
    return ReporterPluginGrpc.newBlockingStub(channel)
        .getReportContent(Empty.getDefaultInstance())
        .getContentList();
  }

  /** Calls GetReportContent, and gives the JSON of the first field with this Go name. */
  public Optional<String> field(String fieldName) {
    return report().stream()
        .flatMap(content -> content.getFieldList().stream())
        .filter(field -> field.getFieldName().equals(fieldName))
        .map(field -> field.getValue().toStringUtf8())
        .findFirst();
  }

  /** The reports that the stream has brought, oldest first. */
  public List<List<ReportContent>> streamed() {
    return List.copyOf(streamed);
  }

  /** Waits until the newest streamed report passes the test, and returns it. */
  @CanIgnoreReturnValue
  public List<ReportContent> awaitStreamed(Predicate<List<ReportContent>> test) {
    return Waiting.until(
            "a streamed report", this::newest, report -> report.filter(test).isPresent())
        .orElseThrow();
  }

  private Optional<List<ReportContent>> newest() {
    return streamed.stream().reduce((older, newer) -> newer);
  }
}
