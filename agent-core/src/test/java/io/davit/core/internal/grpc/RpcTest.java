package io.davit.core.internal.grpc;

import static org.assertj.core.api.Assertions.assertThat;

import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.read.ListAppender;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.WithRuntime;
import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.text.Errors;
import io.davit.proto.reporter.Empty;
import io.davit.proto.reporter.GetReportContentResponse;
import io.davit.proto.reporter.ReporterPluginGrpc;
import io.grpc.ServerServiceDefinition;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.slf4j.LoggerFactory;

class RpcTest extends WithRuntime {
  @Test
  void aCallThatRunsOutOfTimeSaysHowLongItWaited() throws IOException {
    var method = ReporterPluginGrpc.getGetReportContentMethod();
    ServerServiceDefinition service =
        ServerServiceDefinition.builder(ReporterPluginGrpc.SERVICE_NAME)
            .addMethod(method, Rpc.async(request -> new CompletableFuture<>()))
            .build();
    UnixServer server =
        keep(UnixServer.open(runtime.transport(), dir.resolve("a.sock"), List.of(service)));

    var call =
        Rpc.call(dial(server.socket()), method, Empty.getDefaultInstance(), Duration.ofMillis(50));

    assertThat(call.handle((answer, error) -> Errors.describe(error)).join())
        .isEqualTo("DEADLINE_EXCEEDED: no answer within 50ms");
  }

  @Test
  void anAnswerThatComesAfterTheTransportHasClosedIsDroppedQuietly() throws IOException {
    var method = ReporterPluginGrpc.getGetReportContentMethod();
    CompletableFuture<GetReportContentResponse> answer = new CompletableFuture<>();
    ServerServiceDefinition service =
        ServerServiceDefinition.builder(ReporterPluginGrpc.SERVICE_NAME)
            .addMethod(method, Rpc.async(request -> answer))
            .build();
    ComponentRuntime serving = keep(ComponentRuntime.standalone("serving"));
    UnixServer server =
        UnixServer.open(serving.transport(), dir.resolve("a.sock"), List.of(service));
    var call =
        Rpc.call(dial(server.socket()), method, Empty.getDefaultInstance(), Duration.ofMinutes(1));
    eventually().until(() -> answer.getNumberOfDependents() > 0);
    server.close();
    serving.close();
    eventually().until(call::isCompletedExceptionally);
    Logger log = (Logger) LoggerFactory.getLogger(Futures.class);
    ListAppender<ILoggingEvent> logged = new ListAppender<>();
    logged.start();
    log.addAppender(logged);

    answer.complete(GetReportContentResponse.getDefaultInstance());

    log.detachAppender(logged);
    assertThat(logged.list).isEmpty();
  }
}
