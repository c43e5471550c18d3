package io.davit.skeleton.internal.service;

import static com.google.common.base.Preconditions.checkState;

import io.davit.core.ComponentHealth;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.CallGuard;
import io.davit.core.internal.concurrent.Poller;
import io.davit.core.internal.discovery.PluginType;
import io.davit.core.internal.grpc.LatestValue;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.grpc.Transport;
import io.davit.proto.reporter.GetReportContentResponse;
import io.davit.proto.reporter.ReporterPluginGrpc;
import io.davit.skeleton.ReporterPlugin;
import io.davit.skeleton.internal.PluginService;
import io.davit.skeleton.internal.PluginTimings;
import io.grpc.ForwardingServerCall.SimpleForwardingServerCall;
import io.grpc.Metadata;
import io.grpc.ServerCall;
import io.grpc.ServerServiceDefinition;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;

/** The reporter protocol around a {@link ReporterPlugin}. */
public final class ReporterService extends PluginService {
  /** Tells a host how often the plugin looks for changes by itself, so that it need not poll. */
  public static final Metadata.Key<String> POLL_MILLIS =
      Metadata.Key.of("davit-poll-millis", Metadata.ASCII_STRING_MARSHALLER);

  private final LatestValue<GetReportContentResponse> reports = new LatestValue<>();
  private final CallGuard reporting;
  private final Poller<GetReportContentResponse> poller;

  public ReporterService(ComponentRuntime runtime, ReporterPlugin plugin, PluginTimings timings) {
    super(runtime, PluginType.REPORTER, plugin, timings);
    reporting = guard("report", timings.callTimeout(), 1);
    poller =
        new Poller<>(
                runtime.loop(),
                reporting,
                timings.pollInterval(),
                () -> read(plugin),
                (report, error) -> {})
            .publishing(this::publish);
  }

  private void publish(GetReportContentResponse report) {
    if (!ReportEquality.same(report, reports.get().orElse(null))) {
      reports.set(report);
    }
  }

  private static GetReportContentResponse read(ReporterPlugin plugin) throws Exception {
    GetReportContentResponse report =
        GetReportContentResponse.newBuilder()
            .addAllContent(Objects.requireNonNull(plugin.report(), "it returned null"))
            .build();
    // Katalyst's agent would drop the stream, and never open another.
    checkState(
        report.getSerializedSize() <= Transport.GO_MAX_MESSAGE_BYTES,
        "the report has %s bytes, and no host takes more than %s",
        report.getSerializedSize(),
        Transport.GO_MAX_MESSAGE_BYTES);
    return report;
  }

  @Override
  public List<ServerServiceDefinition> services() {
    return List.of(
        ServerServiceDefinition.builder(ReporterPluginGrpc.SERVICE_NAME)
            .addMethod(
                ReporterPluginGrpc.getGetReportContentMethod(), Rpc.async(request -> poller.read()))
            .addMethod(ReporterPluginGrpc.getListAndWatchReportContentMethod(), this::stream)
            .build());
  }

  private <Q> ServerCall.Listener<Q> stream(
      ServerCall<Q, GetReportContentResponse> call, Metadata request) {
    var announcing =
        new SimpleForwardingServerCall<>(call) {
          @Override
          public void sendHeaders(Metadata headers) {
            headers.put(POLL_MILLIS, Long.toString(timings.pollInterval().toMillis()));
            super.sendHeaders(headers);
          }
        };
    return reports.<Q>handler().startCall(announcing, request);
  }

  @Override
  public CompletableFuture<?> open() {
    poller.start();
    return super.open();
  }

  @Override
  public void close() {
    poller.stop();
    reports.clear();
  }

  @Override
  protected void changed() {
    poller.changed();
  }

  @Override
  protected ComponentHealth health() {
    return reporting.lastFailure().map(ComponentHealth::notReady).orElse(ComponentHealth.OK);
  }
}
