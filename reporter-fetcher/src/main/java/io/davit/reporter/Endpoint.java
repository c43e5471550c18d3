package io.davit.reporter;

import io.davit.proto.reporter.GetReportContentResponse;
import io.davit.reporter.internal.ReporterEndpoint;
import java.nio.file.Path;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * One connection to a reporter plugin, and the latest report that came over it. A {@link
 * ReporterManager} runs and stops it. Once stopped it stays so; a plugin that comes back gets a new
 * endpoint, which inherits the report. Any thread may call any method.
 */
public final class Endpoint {
  private final ReporterEndpoint state;

  Endpoint(ReporterEndpoint state) {
    this.state = state;
  }

  /** The name that the plugin registered with. */
  public String name() {
    return state.name();
  }

  /** The plugin's socket; absent for one in this process, or restored from the checkpoint. */
  public Optional<Path> socket() {
    return state.socket();
  }

  /** The newest report, streamed or polled, that was within the limits of size. */
  public Optional<GetReportContentResponse> cache() {
    return state.cache();
  }

  /** Whether the plugin has gone, or has not yet returned since the checkpoint was read. */
  public boolean isStopped() {
    return state.isStopped();
  }

  /** Whether the grace period has passed since the endpoint first stopped. */
  public boolean stopGracePeriodExpired() {
    return state.stopGracePeriodExpired();
  }

  /**
   * Asks the plugin now, and caches the answer unless a newer one has come meanwhile. The future
   * fails if the endpoint is stopped, the plugin fails, the report is too large, or the call
   * timeout passes.
   */
  public CompletableFuture<GetReportContentResponse> getReportContent() {
    return state.getReportContent();
  }

  /** Endpoints are equal when they stand for the same connection. */
  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Endpoint endpoint && state.equals(endpoint.state);
  }

  @Override
  public int hashCode() {
    return state.hashCode();
  }
}
