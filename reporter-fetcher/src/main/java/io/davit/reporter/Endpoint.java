package io.davit.reporter;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.discovery.PluginConnection;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.text.Errors;
import io.davit.proto.reporter.Empty;
import io.davit.proto.reporter.GetReportContentResponse;
import io.grpc.Status;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One connection to a reporter plugin, and the latest report that came over it. A {@link
 * ReporterManager} runs and stops it. Once stopped it stays so; a plugin that comes back gets a new
 * endpoint, which inherits the report. Any thread may call the public methods.
 */
public final class Endpoint {

  private static final Logger log = LoggerFactory.getLogger(Endpoint.class);

  /** What the endpoints of one manager share. The callback runs on the loop. */
  record Host(
      ComponentRuntime runtime,
      Duration callTimeout,
      Duration gracePeriod,
      Consumer<Endpoint> callback) {}

  private final Host host;
  private final String name;
  private final @Nullable PluginConnection connection;
  private final FailureState polling;
  private final AtomicBoolean callbackDue = new AtomicBoolean();
  private Cancellable stream = Cancellable.NONE;
  private CompletableFuture<?> poll = CompletableFuture.completedFuture(true);
  private volatile boolean streamed;

  // Guarded by this. Tickets order the reports: a poll draws its ticket when it sets out.
  private @Nullable GetReportContentResponse cache;
  private @Nullable String oversize;
  private @Nullable Long stoppedAt;
  private long tickets;
  private long cacheTicket;

  Endpoint(Host host, String name, @Nullable PluginConnection connection) {
    this.host = host;
    this.name = name;
    this.connection = connection;
    polling = new FailureState(log, "polling the reporter " + name);
  }

  /** An endpoint for a plugin that the checkpoint knows. Its grace period begins now. */
  static Endpoint restored(Host host, String name, GetReportContentResponse report) {
    Endpoint endpoint = new Endpoint(host, name, null);
    endpoint.accept(Received.of(report), endpoint.ticket());
    endpoint.stop();
    return endpoint;
  }

  /** The name that the plugin registered with. */
  public String name() {
    return name;
  }

  /** The plugin's socket; absent for one in this process, or restored from the checkpoint. */
  public Optional<Path> socket() {
    return Optional.ofNullable(connection).flatMap(PluginConnection::socket);
  }

  /** The newest report, streamed or polled, that was within the limits of size. */
  public synchronized Optional<GetReportContentResponse> cache() {
    return Optional.ofNullable(cache);
  }

  /** Whether the plugin has gone, or has not yet returned since the checkpoint was read. */
  public synchronized boolean isStopped() {
    return stoppedAt != null;
  }

  /** Whether the grace period has passed since the endpoint first stopped. */
  public synchronized boolean stopGracePeriodExpired() {
    return stoppedAt != null
        && host.runtime().loop().nanoTime() - stoppedAt >= host.gracePeriod().toNanos();
  }

  /**
   * Asks the plugin now, and caches the answer unless a newer one has come meanwhile. The future
   * fails if the endpoint is stopped, the plugin fails, the report is too large, or the call
   * timeout passes.
   */
  public CompletableFuture<GetReportContentResponse> getReportContent() {
    // Callers' continuations must not run on the I/O thread, which serves every plugin.
    return call()
        .whenCompleteAsync((received, error) -> {}, host.runtime().loop().workers())
        .thenApply(Received::orThrow);
  }

  private CompletableFuture<Received> call() {
    if (connection == null || isStopped()) {
      return CompletableFuture.failedFuture(
          new IllegalStateException("the endpoint of " + name + " has been stopped"));
    }
    long ticket = ticket();
    long start = host.runtime().loop().nanoTime();
    return Rpc.call(
            Received.bounded(connection.channel()),
            Received.POLL,
            Empty.getDefaultInstance(),
            host.callTimeout())
        .whenComplete(
            (report, error) -> {
              long cost = host.runtime().loop().nanoTime() - start;
              host.runtime()
                  .metrics()
                  .cost("reporter_get_content_plugin_cost", cost, "plugin", name);
              if (error == null) {
                polling.end();
                accept(report, ticket);
              } else if (!isStopped() && !connection.isClosed()) {
                count("reporter_plugin_get_content_failed", error);
                polling.fail("cannot poll the reporter " + name + ": " + Errors.describe(error));
              }
            });
  }

  /** Polls the plugin, unless it has yet to answer the last poll. On the loop. */
  CompletableFuture<?> poll() {
    if (poll.isDone()) {
      poll = call();
    }
    return poll;
  }

  /** Opens the stream, starting from the report of the plugin's last endpoint. On the loop. */
  void run(Optional<GetReportContentResponse> inherited) {
    PluginConnection link = connection;
    if (link == null || isStopped()) {
      return;
    }
    synchronized (this) {
      cache = inherited.orElse(null);
    }
    stream =
        Rpc.stream(
            Received.bounded(link.channel()),
            Received.STREAM,
            Empty.getDefaultInstance(),
            report -> {
              streamed = true;
              accept(report, ticket());
            },
            status -> host.runtime().loop().execute(() -> streamEnded(link, status)));
    // The protocol does not promise a first message.
    var unused = poll();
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
  void stop() {
    synchronized (this) {
      if (stoppedAt != null) {
        return;
      }
      stoppedAt = host.runtime().loop().nanoTime();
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

  private void accept(Received received, long ticket) {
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
      host.runtime()
          .loop()
          .execute(
              () -> {
                callbackDue.set(false);
                host.callback().accept(this);
              });
    }
  }

  private void count(String metric, Throwable error) {
    host.runtime().metrics().count(metric, "plugin", name, "code", Rpc.goCode(error));
  }
}
