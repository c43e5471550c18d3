package io.davit.reporter.internal;

import com.google.common.primitives.Longs;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.discovery.PluginConnection;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.status.Metrics;
import io.davit.core.internal.text.Errors;
import io.davit.proto.reporter.Empty;
import io.davit.proto.reporter.GetReportContentResponse;
import io.davit.skeleton.internal.service.ReporterService;
import io.grpc.ClientInterceptors;
import io.grpc.Metadata;
import io.grpc.Status;
import io.grpc.stub.MetadataUtils;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The state behind the public endpoint, whose methods any thread may call. */
public final class ReporterEndpoint {

  private static final Logger log = LoggerFactory.getLogger(ReporterEndpoint.class);

  /** A plugin that streams every change is still polled, to notice if it fails or hangs. */
  private static final Duration CHECK_INTERVAL = Duration.ofMinutes(1);

  /** What the endpoints of one manager share. The callback runs on the loop. */
  public record Host(
      EventLoop loop,
      Metrics metrics,
      Duration pollInterval,
      Duration callTimeout,
      Duration gracePeriod,
      Consumer<ReporterEndpoint> callback) {}

  private final Host host;
  private final String name;
  private final @Nullable PluginConnection connection;
  private final FailureState polling;
  private final AtomicBoolean callbackDue = new AtomicBoolean();
  private Cancellable stream = Cancellable.NONE;
  private CompletableFuture<?> poll = CompletableFuture.completedFuture(true);
  private volatile boolean streamed;
  private final AtomicReference<@Nullable Metadata> streamHeaders = new AtomicReference<>();
  private long polledAt;

  // Guarded by this. Tickets order the reports: a poll draws its ticket when it sets out.
  private @Nullable GetReportContentResponse cache;
  private @Nullable String oversize;
  private @Nullable Long stoppedAt;
  private long tickets;
  private long cacheTicket;

  public ReporterEndpoint(Host host, String name, @Nullable PluginConnection connection) {
    this.host = host;
    this.name = name;
    this.connection = connection;
    polling = new FailureState(log, "polling the reporter " + name);
  }

  /** An endpoint for a plugin that the checkpoint knows. Its grace period begins now. */
  public static ReporterEndpoint restored(Host host, String name, GetReportContentResponse report) {
    ReporterEndpoint endpoint = new ReporterEndpoint(host, name, null);
    endpoint.accept(BoundedReport.of(report), endpoint.ticket());
    endpoint.stop();
    return endpoint;
  }

  public String name() {
    return name;
  }

  public Optional<Path> socket() {
    return Optional.ofNullable(connection).flatMap(PluginConnection::socket);
  }

  public synchronized Optional<GetReportContentResponse> cache() {
    return Optional.ofNullable(cache);
  }

  public synchronized boolean isStopped() {
    return stoppedAt != null;
  }

  public synchronized boolean stopGracePeriodExpired() {
    return stoppedAt != null && host.loop().nanoTime() - stoppedAt >= host.gracePeriod().toNanos();
  }

  public CompletableFuture<GetReportContentResponse> getReportContent() {
    // Callers' continuations must not run on the I/O thread, which serves every plugin.
    CompletableFuture<BoundedReport> call = call();
    return (call.isDone()
            ? call
            : call.whenCompleteAsync((received, error) -> {}, host.loop().workers()))
        .thenApply(BoundedReport::orThrow);
  }

  private CompletableFuture<BoundedReport> call() {
    if (connection == null || isStopped()) {
      return CompletableFuture.failedFuture(
          new IllegalStateException("the endpoint of " + name + " has been stopped"));
    }
    long ticket = ticket();
    long start = host.loop().nanoTime();
    return Rpc.call(
            BoundedReport.bounded(connection.channel()),
            BoundedReport.POLL,
            Empty.getDefaultInstance(),
            host.callTimeout())
        .whenComplete((report, error) -> {
          long cost = host.loop().nanoTime() - start;
          host.metrics().cost("reporter_get_content_plugin_cost", cost, "plugin", name);
          if (error == null) {
            polling.end();
            accept(report, ticket);
          } else if (!isStopped() && !connection.isClosed()) {
            count("reporter_plugin_get_content_failed", error);
            polling.fail("cannot poll the reporter " + name + ": " + Errors.describe(error));
          }
        });
  }

  /**
   * False while the plugin says that it looks for changes as often as we would ask. On the loop.
   */
  boolean needsPoll() {
    Metadata headers = streamHeaders.get();
    String said = headers == null ? null : headers.get(ReporterService.POLL_MILLIS);
    Long millis = said == null ? null : Longs.tryParse(said);
    return millis == null
        || millis > host.pollInterval().toMillis()
        || !streamed
        || polling.problem().isPresent()
        || host.loop().nanoTime() - polledAt >= CHECK_INTERVAL.toNanos();
  }

  /** Polls the plugin, unless it has yet to answer the last poll. On the loop. */
  CompletableFuture<?> poll() {
    if (poll.isDone()) {
      polledAt = host.loop().nanoTime();
      poll = call();
    }
    return poll;
  }

  /** Opens the stream, starting from the report of the plugin's last endpoint. On the loop. */
  public void run(Optional<GetReportContentResponse> inherited) {
    PluginConnection link = connection;
    if (link == null || isStopped()) {
      return;
    }
    synchronized (this) {
      cache = inherited.orElse(null);
    }
    stream =
        Rpc.stream(
            ClientInterceptors.intercept(
                BoundedReport.bounded(link.channel()),
                MetadataUtils.newCaptureMetadataInterceptor(
                    streamHeaders, new AtomicReference<>())),
            BoundedReport.STREAM,
            Empty.getDefaultInstance(),
            report -> {
              streamed = true;
              accept(report, ticket());
            },
            status -> host.loop().execute(() -> streamEnded(link, status)));
    // The protocol does not promise a first message.
    var _ = poll();
  }

  private void streamEnded(PluginConnection link, Status status) {
    count(
        streamed ? "reporter_plugin_lw_recv_failed" : "reporter_plugin_lw_content_failed",
        status.asRuntimeException());
    if (status.getCode() == Status.Code.UNIMPLEMENTED) {
      log.info("the reporter {} has no stream, so it is only polled", name);
    } else if (!isStopped()) {
      link.close("its stream ended: " + Errors.describe(status.asRuntimeException()));
    }
  }

  /** Ends the stream and begins the grace period. Later calls change nothing. On the loop. */
  public void stop() {
    synchronized (this) {
      if (stoppedAt != null) {
        return;
      }
      stoppedAt = host.loop().nanoTime();
    }
    try {
      stream.cancel();
    } catch (RuntimeException e) {
      count("reporter_plugin_lw_close_failed", e);
      log.warn("cannot close the stream of the reporter {}", name, e);
    }
  }

  /** Why the plugin's newest report is not the cached one, if it is too large. */
  synchronized Optional<String> oversize() {
    return Optional.ofNullable(oversize);
  }

  Optional<String> pollFailure() {
    return isStopped() ? Optional.empty() : polling.problem();
  }

  private synchronized long ticket() {
    return ++tickets;
  }

  private void accept(BoundedReport received, long ticket) {
    synchronized (this) {
      if (stoppedAt != null || ticket < cacheTicket) {
        return;
      }
      cacheTicket = ticket;
      oversize = received.oversize();
      cache = received.report() != null ? received.report() : cache;
    }
    // However fast a plugin sends, it has one task on the loop.
    if (callbackDue.compareAndSet(false, true)) {
      host.loop()
          .execute(() -> {
            callbackDue.set(false);
            host.callback().accept(this);
          });
    }
  }

  private void count(String metric, Throwable error) {
    host.metrics().count(metric, "plugin", name, "code", Rpc.goCode(error));
  }
}
