package io.davit.reporter;

import static io.davit.reporter.RawReporter.report;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.Settings;
import io.davit.core.internal.discovery.PluginConnection;
import io.davit.proto.reporter.GetReportContentResponse;
import io.davit.proto.reporter.ReportContent;
import io.davit.reporter.internal.BoundedReport;
import io.davit.reporter.internal.ReporterEndpoint;
import io.davit.skeleton.Reports;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientCall;
import io.grpc.ClientInterceptor;
import io.grpc.ForwardingClientCall.SimpleForwardingClientCall;
import io.grpc.ManagedChannel;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import io.grpc.inprocess.InProcessChannelBuilder;
import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

class EndpointTest extends ManagerRig {
  private static final ReportContent ONE = label("a", "1");
  private static final ReportContent TWO = label("a", "2");

  @Test
  void aPluginThatStreamsNothingIsPolledAtOnceAndThenPeriodically() throws Exception {
    start(builder());
    RawReporter plugin = silentPlugin("p", true);
    eventually(() -> assertThat(plugin.polls).isNotEmpty());
    plugin.polls.take().complete(report(ONE));
    awaitCached("p", ONE);
    eventually(() -> assertThat(plugin.polls).isNotEmpty());
    plugin.polls.take().complete(report(TWO));
    awaitCached("p", TWO);
    assertThat(manager.endpoint("p").flatMap(Endpoint::socket)).contains(plugin.server.socket());
    assertThat(meters.get("reporter_get_content_plugin_cost").tag("plugin", "p").summary().count())
        .isEqualTo(2);
    eventually(() -> assertThat(meters.find("reporter_get_content_cost").summary()).isNotNull());
  }

  @Test
  void aPluginWithoutAStreamStaysRegistered() throws Exception {
    start(builder());
    RawReporter plugin = silentPlugin("p", false);
    eventually(() ->
        assertThat(
                count("reporter_plugin_lw_content_failed", "plugin", "p", "code", "Unimplemented"))
            .isOne());
    plugin.polls.take().complete(report(ONE));
    awaitCached("p", ONE);
    assertThat(manager.endpoints()).noneMatch(Endpoint::isStopped);
  }

  @Test
  void aBrokenStreamIsReopened() throws Exception {
    start(builder());
    RawReporter plugin = plugin("p", ONE);
    awaitCached("p", ONE);
    plugin.stream.endStreams(Status.INTERNAL);
    plugin.send(TWO);
    awaitCached("p", TWO);
    assertThat(count("reporter_plugin_lw_recv_failed", "plugin", "p", "code", "Internal")).isOne();
    assertThat(count("reporter_plugin_deregister", "plugin", "p")).isOne();
  }

  @Test
  void aHungPollDelaysNobodyAndIsNotRepeated() throws Exception {
    start(builder());
    RawReporter hung = plugin("hung", ONE);
    awaitCached("hung", ONE);
    RawReporter other = silentPlugin("other", true);
    for (ReportContent each : new ReportContent[] {ONE, TWO}) {
      eventually(() -> assertThat(other.polls).isNotEmpty());
      other.polls.take().complete(report(each));
      awaitCached("other", each);
    }
    assertThat(hung.polls).hasSize(1);
  }

  @Test
  void aSlowPollDoesNotOverwriteANewerStreamedReport() throws Exception {
    start(builder());
    RawReporter plugin = plugin("p", ONE);
    awaitCached("p", ONE);
    CompletableFuture<GetReportContentResponse> first = plugin.polls.take();
    Endpoint endpoint = manager.endpoint("p").orElseThrow();
    CompletableFuture<GetReportContentResponse> slow = endpoint.getReportContent();
    plugin.send(TWO);
    awaitCached("p", TWO);
    plugin.polls.take().complete(report(ONE));
    assertThat(slow.get()).isEqualTo(report(ONE));
    assertThat(endpoint.cache()).contains(report(TWO));
    assertThat(first).isNotDone();
  }

  @Test
  void aDirectCallHasADeadlineAndTheCacheStandsIn() throws Exception {
    start(builder().callTimeout(Duration.ofMillis(50)));
    plugin("p", ONE);
    awaitCached("p", ONE);
    Endpoint endpoint = manager.endpoint("p").orElseThrow();
    assertThatThrownBy(() -> endpoint.getReportContent().get())
        .hasMessageContaining("DEADLINE_EXCEEDED");
    assertThat(
            count("reporter_plugin_get_content_failed", "plugin", "p", "code", "DeadlineExceeded"))
        .isPositive();
    assertThat(problems("p")).contains("cannot poll the reporter p");
    assertThat(endpoint.cache()).contains(report(ONE));
  }

  @Test
  void anOldInstanceLeavingDoesNotStopItsSuccessor() throws Exception {
    start(builder());
    RawReporter old = plugin("p", ONE);
    awaitCached("p", ONE);
    RawReporter successor = silentPlugin("p", true);
    eventually(() -> assertThat(successor.stream.subscribers()).isOne());
    awaitCached("p", ONE);
    old.close();
    eventually(() -> assertThat(manager.plugins()).hasSize(1));
    successor.send(TWO);
    awaitCached("p", TWO);
    assertThat(manager.endpoints()).noneMatch(Endpoint::isStopped);
  }

  @Test
  void aRestoredEndpointFailsLocallyAndKeepsItsFirstStopTime() {
    ReporterEndpoint endpoint = ReporterEndpoint.restored(host(), "p", report(ONE));
    endpoint.run(Optional.empty());
    assertThat(endpoint.cache()).contains(report(ONE));
    assertThatThrownBy(() -> endpoint.getReportContent().get())
        .hasMessageContaining("the endpoint of p has been stopped");
    clock.advance(GRACE.minusSeconds(1));
    endpoint.stop();
    assertThat(endpoint.stopGracePeriodExpired()).isFalse();
    clock.advance(Duration.ofSeconds(1));
    assertThat(endpoint.stopGracePeriodExpired()).isTrue();
  }

  @Test
  void aStreamThatWillNotCloseIsCounted() {
    ManagedChannel channel =
        InProcessChannelBuilder.forName("nobody").intercept(new Uncancellable()).build();
    closing(channel::shutdownNow);
    ReporterEndpoint endpoint =
        new ReporterEndpoint(
            host(), "p", new PluginConnection("p", Optional.empty(), Instant.MAX, channel));
    endpoint.run(Optional.empty());
    endpoint.stop();
    assertThat(endpoint.isStopped()).isTrue();
    assertThat(count("reporter_plugin_lw_close_failed", "plugin", "p", "code", "Internal")).isOne();
  }

  @Test
  void anOversizedReportIsSetAsideAndTheLastGoodOneStays() throws Exception {
    start(builder());
    RawReporter plugin = plugin("p", ONE);
    awaitCached("p", ONE);
    plugin.send(Reports.nodeResourceAnnotations(Map.of("a", "x".repeat(BoundedReport.MAX_BYTES))));
    eventually(() -> assertThat(problems("p")).contains("bytes, and the limit is 1048576"));
    plugin.send(Collections.nCopies(257, TWO).toArray(ReportContent[]::new));
    eventually(() -> assertThat(problems("p")).contains("it has 257 fields"));
    plugin.send(
        Collections.nCopies(100_000, ReportContent.getDefaultInstance())
            .toArray(ReportContent[]::new));
    eventually(() -> assertThat(problems("p")).contains("it has 100000 protobuf fields"));
    awaitCached("p", ONE);
    assertThat(count("reporter_set_aside", "plugin", "p", "reason", "too_large")).isOne();
    plugin.send(ONE);
    eventually(() -> assertThat(problems("p")).isEmpty());
  }

  @Test
  void aMessageThatKatalystWouldNotTakeEndsTheStreamUntilThePluginMends() throws Exception {
    start(builder());
    RawReporter plugin = plugin("p", ONE);
    awaitCached("p", ONE);
    plugin.send(Reports.nodeResourceAnnotations(Map.of("a", "x".repeat(4 << 20))));
    eventually(() -> assertThat(problems("p")).contains("exceeds maximum size 4194304"));
    awaitCached("p", ONE);
    plugin.send(TWO);
    awaitCached("p", TWO);
  }

  private ReporterEndpoint.Host host() {
    Settings settings = new Settings();
    settings.scheduler = clock;
    settings.meterRegistry = meters;
    ComponentRuntime runtime = closing(ComponentRuntime.standalone("host", settings));
    return new ReporterEndpoint.Host(
        runtime.loop(),
        runtime.metrics(),
        Duration.ofSeconds(5),
        Duration.ofSeconds(10),
        GRACE,
        endpoint -> {});
  }

  private static final class Uncancellable implements ClientInterceptor {
    @Override
    public <Q, R> ClientCall<Q, R> interceptCall(
        MethodDescriptor<Q, R> method, CallOptions options, Channel next) {
      return new SimpleForwardingClientCall<>(next.newCall(method, options)) {
        @Override
        public void cancel(String message, Throwable cause) {
          throw Status.INTERNAL.asRuntimeException();
        }
      };
    }
  }
}
