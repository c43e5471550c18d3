package io.davit.reporter;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.discovery.PluginType;
import io.davit.core.internal.grpc.LatestValue;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.grpc.UnixServer;
import io.davit.proto.registration.PluginInfo;
import io.davit.proto.registration.RegistrationGrpc;
import io.davit.proto.registration.RegistrationStatusResponse;
import io.davit.proto.reporter.GetReportContentResponse;
import io.davit.proto.reporter.ReportContent;
import io.davit.proto.reporter.ReporterPluginGrpc;
import io.grpc.ServerServiceDefinition;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;

/** A reporter on a socket with no skeleton around it. The test streams, and answers each poll. */
final class RawReporter implements AutoCloseable {
  final LatestValue<GetReportContentResponse> stream = new LatestValue<>();
  final BlockingQueue<CompletableFuture<GetReportContentResponse>> polls =
      new LinkedBlockingQueue<>();
  final UnixServer server;

  RawReporter(ComponentRuntime runtime, Path socket, String name, boolean streams)
      throws IOException {
    PluginInfo info =
        PluginInfo.newBuilder()
            .setType(PluginType.REPORTER)
            .setName(name)
            .addSupportedVersions(PluginType.VERSION)
            .build();
    ServerServiceDefinition.Builder reporter =
        ServerServiceDefinition.builder(ReporterPluginGrpc.SERVICE_NAME)
            .addMethod(
                ReporterPluginGrpc.getGetReportContentMethod(),
                Rpc.async(request -> {
                  CompletableFuture<GetReportContentResponse> poll = new CompletableFuture<>();
                  polls.add(poll);
                  return poll;
                }));
    if (streams) {
      reporter.addMethod(ReporterPluginGrpc.getListAndWatchReportContentMethod(), stream.handler());
    }
    ServerServiceDefinition registration =
        ServerServiceDefinition.builder(RegistrationGrpc.SERVICE_NAME)
            .addMethod(RegistrationGrpc.getGetInfoMethod(), Rpc.direct(request -> info))
            .addMethod(
                RegistrationGrpc.getNotifyRegistrationStatusMethod(),
                Rpc.direct(request -> RegistrationStatusResponse.getDefaultInstance()))
            .build();
    server = UnixServer.open(runtime.transport(), socket, List.of(registration, reporter.build()));
  }

  static GetReportContentResponse report(ReportContent... contents) {
    return GetReportContentResponse.newBuilder().addAllContent(List.of(contents)).build();
  }

  void send(ReportContent... contents) {
    stream.set(report(contents));
  }

  @Override
  public void close() {
    server.close();
  }
}
