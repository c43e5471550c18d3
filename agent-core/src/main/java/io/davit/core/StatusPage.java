package io.davit.core;

import java.util.Map;

/** A read-only page of the HTTP endpoint. Only clients on loopback get it. */
@FunctionalInterface
public interface StatusPage {
  /**
   * Returns the body. It runs on a worker, one call at a time, and may block for up to 5 seconds.
   * An {@link IllegalArgumentException} is answered with 400, a {@link
   * java.util.NoSuchElementException} with 404, and any other throw with 500.
   *
   * @param query the decoded parameters; a request that repeats one is refused
   */
  String render(Map<String, String> query) throws Exception;
}
