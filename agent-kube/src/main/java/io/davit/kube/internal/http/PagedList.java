package io.davit.kube.internal.http;

import static java.util.concurrent.CompletableFuture.completedFuture;

import io.davit.kube.internal.http.ApiConnection.TooLarge;
import io.davit.kube.internal.http.Encoding.Listing;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Consumer;
import java.util.function.Supplier;

/**
 * A consistent list, a page at a time. The server counts a page in objects and memory goes by
 * bytes, so a page that turns out too large is given up and asked for in smaller parts.
 *
 * @param call makes the request, without paging
 * @param timeout for each page
 */
public record PagedList<R>(
    ApiConnection connection, Supplier<Call> call, Encoding<R> encoding, Duration timeout) {
  private static final int PAGE_OBJECTS = 500;
  private static final int PAGE_MIB = 4;

  /** Hands over each page before it asks for the next, and returns the version to watch from. */
  public CompletableFuture<String> read(Executor executor, Consumer<List<R>> pages) {
    return read("", PAGE_OBJECTS, executor, pages);
  }

  private CompletableFuture<String> read(
      String token, int limit, Executor executor, Consumer<List<R>> pages) {
    Call request = call.get().query("limit", Integer.toString(limit)).query("continue", token);
    int maxMib = limit > 1 ? PAGE_MIB : ApiConnection.MAX_ANSWER_MIB;
    CompletableFuture<Listing<R>> asked =
        connection.send(request, timeout, maxMib, encoding::listing);
    return asked
        .handle(
            (page, error) -> error != null && ApiException.of(error).getCause() instanceof TooLarge)
        .thenComposeAsync(
            tooLarge -> {
              if (tooLarge && limit > 1) {
                return read(token, Math.max(1, limit / 8), executor, pages);
              }
              Listing<R> page = asked.join();
              pages.accept(page.items());
              return page.next().isEmpty()
                  ? completedFuture(page.resourceVersion())
                  : read(page.next(), limit, executor, pages);
            },
            executor);
  }
}
