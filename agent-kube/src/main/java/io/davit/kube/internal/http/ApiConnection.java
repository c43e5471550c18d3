package io.davit.kube.internal.http;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import com.google.common.base.Throwables;
import com.google.common.util.concurrent.MoreExecutors;
import com.google.protobuf.ByteString;
import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.text.Errors;
import io.fabric8.kubernetes.client.Config;
import io.fabric8.kubernetes.client.RequestConfigBuilder;
import io.fabric8.kubernetes.client.http.AsyncBody;
import io.fabric8.kubernetes.client.http.HttpClient;
import io.fabric8.kubernetes.client.http.HttpRequest;
import io.fabric8.kubernetes.client.http.HttpResponse;
import io.fabric8.kubernetes.client.utils.Utils;
import java.io.EOFException;
import java.io.IOException;
import java.net.ConnectException;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.JsonNodeFactory;

/** Sends each {@link Call} once over fabric8's HTTP client, which adds credentials and TLS. */
public final class ApiConnection implements AutoCloseable {
  public static final int MAX_ANSWER_MIB = 32;

  /** An answer that was given up for its size. */
  static final class TooLarge extends IOException {
    private static final long serialVersionUID = 1;

    TooLarge(int maxMib) {
      super("the answer is over the limit of " + maxMib + " MiB");
    }
  }

  /** Reads a successful answer. */
  public interface Parser<T> {
    T parse(ByteString body) throws IOException;
  }

  /** Receives a successful answer piece by piece, on an HTTP thread. */
  public interface Stream {
    void opened();

    /** Takes the next bytes; {@code more} asks for those after them. */
    void received(ByteString bytes, Runnable more);
  }

  private final boolean owned;
  private final String baseUrl;
  private final Executor workers;
  private final Set<Exchange> inFlight = ConcurrentHashMap.newKeySet();

  private final HttpClient http;
  private volatile boolean closed;

  public ApiConnection(HttpClient http, Config config, boolean owned, Executor workers) {
    // Fabric8 would repeat a request ten times on 429, 5xx and I/O errors. Our callers set the
    // pace.
    this.http =
        http.newBuilder()
            .tag(
                new RequestConfigBuilder(config.getRequestConfig())
                    .withRequestRetryBackoffLimit(0)
                    .build())
            .build();
    this.owned = owned;
    this.baseUrl = config.getMasterUrl() + (config.getMasterUrl().endsWith("/") ? "" : "/");
    // One at a time, so that a slow credential helper holds up one thread and not one a request.
    this.workers = MoreExecutors.newSequentialExecutor(workers);
  }

  /** Parses the whole answer, which must arrive within {@code timeout}. */
  public <T> CompletableFuture<T> send(Call call, Duration timeout, Parser<T> parser) {
    return send(call, timeout, MAX_ANSWER_MIB, parser);
  }

  <T> CompletableFuture<T> send(Call call, Duration timeout, int maxMib, Parser<T> parser) {
    return new Exchange(call, timeout, maxMib, null)
        .start()
        .thenApply(body -> {
          try {
            return parser.parse(body);
          } catch (IOException | RuntimeException e) {
            throw call.failed(0, e);
          }
        });
  }

  /**
   * Streams an answer, which must begin within {@code timeout}. The future completes when the
   * server ends it; cancelling the future hangs up.
   */
  public CompletableFuture<?> stream(Call call, Duration timeout, Stream stream) {
    return new Exchange(call, timeout, MAX_ANSWER_MIB, stream).start();
  }

  @Override
  public void close() {
    closed = true;
    inFlight.forEach(exchange -> exchange.fail(closed()));
    if (owned) {
      http.close();
    }
  }

  private HttpClient http() {
    if (closed) {
      throw closed();
    }
    return http;
  }

  private static IllegalStateException closed() {
    return new IllegalStateException("the agent is closed");
  }

  private final class Exchange {
    private final Call call;
    private final Duration timeout;
    private final int maxMib;
    private final @Nullable Stream stream;
    private final CompletableFuture<ByteString> result = new CompletableFuture<>();
    private final CompletableFuture<Void> timer;
    private volatile boolean streaming;
    private volatile ByteString collected = ByteString.EMPTY;

    Exchange(Call call, Duration timeout, int maxMib, @Nullable Stream stream) {
      this.maxMib = maxMib;
      this.call = call;
      this.timeout = timeout;
      this.stream = stream;
      // On real time, like a gRPC deadline. The HTTP client's own timeout ends with the headers.
      timer = Utils.schedule(Runnable::run, this::timeOut, timeout.toMillis(), MILLISECONDS);
    }

    CompletableFuture<ByteString> start() {
      inFlight.add(this);
      Futures.whenDone(
          result,
          (answer, failure) -> {
            inFlight.remove(this);
            timer.cancel(false);
          });

      try {
        HttpRequest request = request();
        // Fabric8 may read a token file or run a credential helper on the sending thread.
        workers.execute(() -> send(request));
      } catch (IllegalArgumentException e) {
        result.completeExceptionally(call.failed(400, e));
      } catch (RuntimeException e) {
        fail(e);
      }
      return result;
    }

    private HttpRequest request() {
      HttpRequest.Builder request =
          http()
              .newHttpRequestBuilder()
              .uri(baseUrl + call.target())
              .header("Accept", call.encoding().mediaType())
              // Later than our timer, and only there to free the connection.
              .timeout(timeout.plusSeconds(1).toMillis(), MILLISECONDS);
      if (stream != null) {
        request.forStreaming();
      }
      JsonNode body = call.body();
      if (body != null) {
        String method = call.method();
        String type = method.equals("PATCH") ? "application/merge-patch+json" : "application/json";
        request.method(method, type, new String(JsonTrees.write(body), UTF_8));
      }
      return request.build();
    }

    private void send(HttpRequest request) {
      if (result.isDone()) {
        return;
      }
      try {
        var _ =
            http()
                .consumeBytes(request, this::received)
                .thenCompose(this::read)
                .exceptionally(this::fail);
      } catch (RuntimeException e) {
        fail(e);
      }
    }

    private CompletableFuture<Void> read(HttpResponse<AsyncBody> response) {
      AsyncBody body = response.body();
      Futures.whenDone(
          result,
          (answer, failure) -> {
            if (!body.done().isDone()) {
              body.cancel();
            }
          });
      if (stream != null && response.isSuccessful() && !result.isDone()) {
        timer.cancel(false);
        streaming = true;
        stream.opened();
      }
      body.consume();
      return body.done()
          .thenRun(() -> {
            if (!response.isSuccessful()) {
              throw call.refused(response.code(), response.header("Retry-After"), status());
            }
            result.complete(collected);
          });
    }

    private void received(List<ByteBuffer> buffers, AsyncBody body) {
      ByteString bytes = ByteString.EMPTY;
      for (ByteBuffer buffer : buffers) {
        bytes = bytes.concat(ByteString.copyFrom(buffer));
      }
      if (stream != null && streaming) {
        stream.received(bytes, body::consume);
        return;
      }
      ByteString all = collected.concat(bytes);
      if (all.size() > maxMib << 20) {
        // Failed here, since the HTTP client would wrap a throw.
        fail(new TooLarge(maxMib));
        return;
      }
      collected = all;
      body.consume();
    }

    private JsonNode status() {
      try {
        return call.encoding().errorBody(collected);
      } catch (IOException notAStatus) {
        // A proxy's error page, for one.
        String text = collected.substring(0, Math.min(collected.size(), 200)).toStringUtf8();
        return JsonNodeFactory.instance.objectNode().put("message", text.strip());
      }
    }

    private void timeOut() {
      fail(new IOException("no answer within " + timeout.toMillis() + " ms"));
    }

    private @Nullable Void fail(Throwable failure) {
      // The JDK's ConnectException has no message, and for a hang-up it gives its parser's state.
      Throwable cause = failure;
      Throwable root = Throwables.getRootCause(failure);
      if (Errors.unwrap(failure) instanceof ConnectException) {
        cause = new IOException("cannot connect to the API server at " + baseUrl, failure);
      } else if (root instanceof EOFException || (streaming && root instanceof SocketException)) {
        cause = new IOException("the connection to the API server was lost", failure);
      }
      result.completeExceptionally(call.failed(0, cause));
      return null;
    }
  }
}
