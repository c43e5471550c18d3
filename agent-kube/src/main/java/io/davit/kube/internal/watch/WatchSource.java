package io.davit.kube.internal.watch;

import com.google.protobuf.ByteString;
import io.davit.kube.internal.http.ApiConnection;
import io.davit.kube.internal.http.ApiException;
import io.davit.kube.internal.http.Call;
import io.davit.kube.internal.http.Encoding;
import io.davit.kube.internal.http.Encoding.Event;
import io.davit.kube.internal.http.PagedList;
import io.davit.kube.internal.http.Resource;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import tools.jackson.databind.JsonNode;

/** The list and watch requests for one selection of objects. */
public record WatchSource<R>(
    ApiConnection connection,
    Resource resource,
    String fieldSelector,
    Encoding<R> encoding,
    Duration timeout) {
  public static final int MAX_EVENT_MIB = 8;

  /** An event that a resumed watch would only meet again. */
  static final class UnusableEvent extends RuntimeException {
    private static final long serialVersionUID = 1;

    UnusableEvent(IOException cause) {
      super(cause.getMessage(), cause);
    }
  }

  /** A consistent read. One from a lagging API server's cache could bring deleted objects back. */
  CompletableFuture<String> list(Executor executor, Consumer<List<R>> pages) {
    return new PagedList<>(connection, () -> call("list"), encoding, timeout).read(executor, pages);
  }

  /**
   * Watches until the server ends the stream, as it is asked to after {@code seconds}. An {@code
   * ERROR} event fails the future.
   *
   * @param events gets whole events, and what to run once it is ready for more
   */
  CompletableFuture<?> watch(
      String version, long seconds, Runnable opened, BiConsumer<List<Event<R>>, Runnable> events) {
    Call call =
        call("watch")
            .query("watch", "true")
            .query("allowWatchBookmarks", "true")
            .query("resourceVersion", version)
            .query("timeoutSeconds", Long.toString(seconds));
    return connection.stream(
        call,
        timeout,
        new ApiConnection.Stream() {
          private ByteString pending = ByteString.EMPTY;

          @Override
          public void opened() {
            opened.run();
          }

          @Override
          public void received(ByteString bytes, Runnable more) {
            try {
              split(bytes, more);
            } catch (IOException e) {
              throw new UnusableEvent(e);
            }
          }

          private void split(ByteString bytes, Runnable more) throws IOException {
            int searched = pending.size();
            pending = pending.concat(bytes);
            List<Event<R>> batch = new ArrayList<>();
            for (int size; (size = encoding.eventSize(pending, searched)) >= 0; searched = 0) {
              batch.add(checked(call, encoding.event(pending.substring(0, size))));
              pending = pending.substring(size);
            }
            if (pending.size() > MAX_EVENT_MIB << 20) {
              throw new IOException("an event is over the limit of " + MAX_EVENT_MIB + " MiB");
            }
            if (batch.isEmpty()) {
              more.run();
            } else {
              events.accept(batch, more);
            }
          }
        });
  }

  /** The error for a watch that we gave up on. */
  ApiException failed(Throwable cause) {
    return call("watch").failed(0, cause);
  }

  private Event<R> checked(Call call, Event<R> event) throws IOException {
    if (event.type().equals("ERROR")) {
      JsonNode status = encoding.status(event.object());
      throw call.refused(status.path("code").asInt(0), null, status);
    }
    return event;
  }

  private Call call(String verb) {
    return new Call(verb, resource, "").encoding(encoding).query("fieldSelector", fieldSelector);
  }
}
