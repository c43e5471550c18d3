package io.davit.core.internal.status;

import io.davit.core.StatusPage;
import io.davit.core.internal.text.Errors;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;

/** An answer of the HTTP endpoint. */
public record Reply(int code, String type, String body) {
  public static final String TEXT = "text/plain; charset=utf-8";
  public static final String JSON = "application/json";

  public static Reply text(int code, String line) {
    return new Reply(code, TEXT, line + "\n");
  }

  public static CompletableFuture<Reply> now(int code, String line) {
    return CompletableFuture.completedFuture(text(code, line));
  }

  /** Runs a user's page. What it throws at a bad request is an answer, and no failure. */
  public static Reply render(StatusPage page, String type, Map<String, String> query)
      throws Exception {
    try {
      return new Reply(200, type, Objects.requireNonNull(page.render(query), "it returned null"));
    } catch (IllegalArgumentException e) {
      return text(400, Errors.describe(e));
    } catch (NoSuchElementException e) {
      return text(404, Errors.describe(e));
    }
  }
}
