package io.davit.skeleton.internal;

import static com.google.common.base.Preconditions.checkState;

import io.davit.core.ComponentHealth;
import io.davit.core.internal.Env;
import io.davit.core.internal.Guard;
import io.davit.core.internal.LatestValue;
import io.davit.core.internal.PluginType;
import io.davit.core.internal.Rpc;
import io.davit.core.internal.Transport;
import io.davit.proto.reporter.GetReportContentResponse;
import io.davit.proto.reporter.ReporterPluginGrpc;
import io.davit.skeleton.ReporterPlugin;
import io.grpc.Channel;
import io.grpc.ServerServiceDefinition;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/** The reporter protocol around a {@link ReporterPlugin}. */
public final class ReporterService extends PluginService {
  private final LatestValue<GetReportContentResponse> reports = new LatestValue<>();
  private final Guard reporting;
  private final Poller<GetReportContentResponse> poller;
  private final Rehearsal rehearsal;

  public ReporterService(Env env, ReporterPlugin plugin, PluginTimings timings) {
    super(env, PluginType.REPORTER, plugin, timings);
    reporting = guard("report", timings.callTimeout(), 1);
    rehearsal = new Rehearsal(env, periods -> ReporterStandIn.script(env, periods));
    poller =
        new Poller<>(
                env, reporting, timings.pollInterval(), () -> read(plugin), (report, error) -> {})
            .publishing(this::publish);
  }

  private void publish(GetReportContentResponse report) {
    if (!reports.get().equals(Optional.of(report))) {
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
            .addMethod(ReporterPluginGrpc.getListAndWatchReportContentMethod(), reports.handler())
            .build());
  }

  @Override
  public CompletableFuture<?> warmUp(Channel channel) {
    return rehearsal.once();
  }

  @Override
  protected CompletableFuture<?> open() {
    poller.start();
    return super.open();
  }

  @Override
  protected void close() {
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
