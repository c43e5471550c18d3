package io.davit.core.internal.status;

import io.davit.core.internal.text.Errors;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.function.Function;

/** The pages that an agent's components and plugins have added. Any thread. */
public final class StatusPages {
  private static final List<String> BUILT_IN =
      List.of("/healthz", "/readyz", "/metrics", "/plugins");

  private final Map<String, Function<Map<String, String>, CompletableFuture<Reply>>> pages =
      new ConcurrentSkipListMap<>();

  public void add(String path, Function<Map<String, String>, CompletableFuture<Reply>> page) {
    if (!path.matches("(/[A-Za-z0-9_-][A-Za-z0-9._-]*+)++")) {
      throw new IllegalArgumentException(
          "the page's path "
              + Errors.quote(path)
              + " must be like /leases or /pool/leases, of letters, digits, '.', '_' and '-'");
    }
    if (BUILT_IN.contains(path) || pages.putIfAbsent(path, page) != null) {
      throw new IllegalArgumentException("the agent already has a page at " + path);
    }
  }

  public void remove(String path) {
    pages.remove(path);
  }

  public CompletableFuture<Reply> render(String path, Map<String, String> query) {
    var page = pages.get(path);
    if (page != null) {
      return page.apply(query);
    }
    StringBuilder known = new StringBuilder("try " + String.join(", ", BUILT_IN));
    pages.keySet().forEach(other -> known.append(", ").append(other));
    return Reply.now(404, known.toString());
  }
}
