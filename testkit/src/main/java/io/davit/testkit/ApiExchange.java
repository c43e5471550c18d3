package io.davit.testkit;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import com.google.common.base.Splitter;
import com.google.common.base.Strings;
import com.google.common.collect.Iterables;
import com.google.protobuf.ByteString;
import com.sun.net.httpserver.HttpExchange;
import io.davit.testkit.ApiStore.Event;
import io.davit.testkit.ApiStore.Watcher;
import java.io.IOException;
import java.io.OutputStream;
import java.net.URLDecoder;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;
import tools.jackson.databind.json.JsonMapper;

/** The HTTP side of one request to the fake API server. An IOException drops the connection. */
final class ApiExchange {
  private static final long BOOKMARK_NANOS = SECONDS.toNanos(60);

  private final HttpExchange http;
  private final BooleanSupplier stopped;
  private final ApiFormat format;

  ApiExchange(HttpExchange http, BooleanSupplier stopped) {
    this.http = http;
    this.stopped = stopped;
    boolean protobuf = header("Accept").startsWith(ApiFormat.PROTOBUF.mediaType);
    this.format = protobuf ? ApiFormat.PROTOBUF : ApiFormat.JSON;
  }

  void dropIfStopped() throws IOException {
    if (stopped.getAsBoolean()) {
      throw new IOException("stopped");
    }
  }

  String header(String name) {
    return Strings.nullToEmpty(http.getRequestHeaders().getFirst(name));
  }

  ApiRequest read() throws IOException {
    String path = http.getRequestURI().getRawPath();
    List<String> parts = Splitter.on('/').omitEmptyStrings().splitToList(path);
    int prefix = path.startsWith("/api/") ? 2 : 3;
    if (!path.startsWith("/api") || parts.size() <= prefix) {
      throw new ApiRefusal(404, "the fake serves no discovery, and nothing at " + path);
    }
    parts = parts.subList(prefix, parts.size());
    String namespace = "";
    if (parts.size() > 2 && parts.get(0).equals("namespaces")) {
      namespace = parts.get(1);
      parts = parts.subList(2, parts.size());
    }
    Map<String, String> query = new HashMap<>();
    String raw = Strings.nullToEmpty(http.getRequestURI().getRawQuery());
    for (String pair : Splitter.on('&').omitEmptyStrings().split(raw)) {
      List<String> sides = Splitter.on('=').limit(2).splitToList(pair);
      query.put(sides.get(0), URLDecoder.decode(Iterables.get(sides, 1, ""), UTF_8));
    }
    String verb =
        switch (http.getRequestMethod()) {
          case "POST" -> "create";
          case "PUT" -> "update";
          case "PATCH" -> "patch";
          case "DELETE" -> "delete";
          default -> parts.size() > 1 ? "get" : query.containsKey("watch") ? "watch" : "list";
        };
    return new ApiRequest(
        verb,
        parts.get(0),
        namespace,
        parts.size() > 1 ? parts.get(1) : "",
        parts.size() > 2 ? parts.get(2) : "",
        path,
        Map.copyOf(query),
        JsonMapper.shared().readTree(http.getRequestBody().readAllBytes()));
  }

  void serve(ApiRequest request, ApiWrites writes) throws IOException, InterruptedException {
    switch (request.verb()) {
      case "get" -> answer(200, format, format.object(writes.existing(request)));
      case "list" -> answer(200, format, format.list(writes.store().list(request)));
      case "watch" -> {
        if (header("Upgrade").equalsIgnoreCase("websocket")) {
          // On this answer fabric8 watches over plain HTTP instead.
          answer(200, format, ApiFormat.json(JsonMapper.shared().createObjectNode()));
          return;
        }
        Watcher watcher = writes.store().watch(request);
        try {
          dropIfStopped();
          stream(writes.store(), watcher);
        } finally {
          writes.store().unwatch(watcher);
        }
      }
      default ->
          answer(
              request.verb().equals("create") ? 201 : 200,
              ApiFormat.JSON,
              ApiFormat.json(writes.apply(request)));
    }
  }

  void refuse(ApiRefusal refusal) throws IOException {
    if (refusal.retryAfterSeconds() > 0) {
      http.getResponseHeaders().set("Retry-After", Integer.toString(refusal.retryAfterSeconds()));
    }
    String message = Strings.nullToEmpty(refusal.getMessage());
    answer(
        refusal.code(),
        format,
        refusal.isPlainText()
            ? ByteString.copyFromUtf8(message)
            : format.status(refusal.code(), message));
  }

  private void answer(int code, ApiFormat as, ByteString body) throws IOException {
    http.getResponseHeaders().set("Content-Type", as.mediaType);
    http.sendResponseHeaders(code, body.size());
    body.writeTo(http.getResponseBody());
    http.close();
  }

  private void stream(ApiStore store, Watcher watcher) throws IOException, InterruptedException {
    long seconds = Long.parseLong(watcher.request.query().getOrDefault("timeoutSeconds", "1800"));
    long deadline = System.nanoTime() + SECONDS.toNanos(seconds);
    http.getResponseHeaders().set("Content-Type", format.mediaType);
    http.sendResponseHeaders(200, 0);
    OutputStream out = http.getResponseBody();
    long nextBookmark = System.nanoTime() + BOOKMARK_NANOS;
    while (true) {
      out.flush();
      long now = System.nanoTime();
      if (nextBookmark - now <= 0) {
        nextBookmark = now + BOOKMARK_NANOS;
        store.bookmark(watcher);
      }
      Event event = watcher.events.poll(Math.min(deadline - now, nextBookmark - now), NANOSECONDS);
      if (event == null && deadline - System.nanoTime() > 0) {
        continue;
      }
      if (event == null && watcher.silent) {
        event = watcher.events.take();
      }
      if (event == null || event.type().equals("END")) {
        break;
      } else if (event.object() != null) {
        format.change(event.type(), event.object(), event.version()).writeTo(out);
      } else if (event.type().equals("BOOKMARK") || event.type().equals("LISTED")) {
        format.bookmark(event.version(), event.type().equals("LISTED")).writeTo(out);
      } else if (event.type().equals("GONE")) {
        format.event("ERROR", format.status(410, "too old resource version")).writeTo(out);
        break;
      } else {
        throw new IOException("stopped");
      }
    }
    http.close();
  }
}
