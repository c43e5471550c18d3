package io.davit.testkit;

import com.google.protobuf.ByteString;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.node.ObjectNode;

/** The fake API server's objects, their history and the watches on them. */
final class ApiStore {
  /** An object, which nobody changes once stored; a pod also has its protobuf. */
  record Stored(String resource, ObjectNode json, ByteString protobuf) {
    String meta(String field) {
      return json.path("metadata").path(field).asString("");
    }

    String key() {
      return ApiStore.key(resource, meta("namespace"), meta("name"));
    }
  }

  /**
   * A change, or with no object, a {@code BOOKMARK}, one that says {@code LISTED}, or the end of a
   * watch: {@code END}, {@code GONE} or {@code DROP}.
   */
  record Event(String type, @Nullable Stored object, long version) {}

  /** One page; {@code next} continues the list, and is empty on the last. */
  record Listing(List<Stored> items, long version, String next) {}

  private record Change(@Nullable Stored before, @Nullable Stored after, long version) {}

  /** An open watch. */
  static final class Watcher {
    final ApiRequest request;
    final BlockingQueue<Event> events = new LinkedBlockingQueue<>();
    volatile boolean silent;

    Watcher(ApiRequest request) {
      this.request = request;
    }

    private void tell(Change change) {
      boolean was = matches(request, change.before());
      boolean is = matches(request, change.after());
      if (!silent && (was || is)) {
        String type = !is ? "DELETED" : was ? "MODIFIED" : "ADDED";
        events.add(new Event(type, is ? change.after() : change.before(), change.version()));
      }
    }
  }

  private final Map<String, Stored> objects = new TreeMap<>();
  private final List<Change> history = new ArrayList<>();
  private final List<Watcher> watchers = new ArrayList<>();
  private long version = 1;
  private long oldestVersion;

  synchronized long version() {
    return version;
  }

  synchronized Optional<Stored> get(String resource, String namespace, String name) {
    return Optional.ofNullable(objects.get(key(resource, namespace, name)));
  }

  synchronized List<Stored> all(String resource) {
    return objects.values().stream().filter(object -> object.resource().equals(resource)).toList();
  }

  /** A continued list shows the objects as they were for its first page. */
  synchronized Listing list(ApiRequest request) {
    String token = request.query().getOrDefault("continue", "");
    int slash = token.indexOf('/');
    long at = token.isEmpty() ? version : Long.parseLong(token.substring(0, slash));
    if (at < oldestVersion) {
      throw new ApiRefusal(410, "the continue token is too old");
    }
    NavigableMap<String, Stored> then = new TreeMap<>(objects);
    for (int i = history.size() - 1; i >= 0 && history.get(i).version() > at; i--) {
      Change change = history.get(i);
      if (change.before() != null) {
        then.put(change.before().key(), change.before());
      } else if (change.after() != null) {
        then.remove(change.after().key());
      }
    }
    List<Stored> items =
        then.tailMap(token.substring(slash + 1), false).values().stream()
            .filter(object -> matches(request, object))
            .toList();
    int limit = Integer.parseInt(request.query().getOrDefault("limit", "0"));
    return limit <= 0 || items.size() <= limit
        ? new Listing(items, at, "")
        : new Listing(items.subList(0, limit), at, at + "/" + items.get(limit - 1).key());
  }

  /**
   * Stores {@code json}, which it takes over, and fills in what the server owns. A pod without
   * {@code protobuf} gets that of its JSON.
   */
  synchronized Stored put(String resource, ObjectNode json, ByteString protobuf) {
    Stored next = new Stored(resource, json, protobuf);
    String key = next.key();
    Stored old = objects.get(key);
    ObjectNode meta = json.withObjectProperty("metadata");
    if (next.meta("uid").isEmpty()) {
      meta.put("uid", old == null ? UUID.randomUUID().toString() : old.meta("uid"));
    }
    if (old != null) {
      meta.put("resourceVersion", old.meta("resourceVersion"));
      if (old.json().equals(json) && (protobuf.isEmpty() || protobuf.equals(old.protobuf()))) {
        return old;
      }
    }
    meta.put("resourceVersion", Long.toString(++version));
    if (resource.equals("pods") && protobuf.isEmpty()) {
      next = new Stored(resource, json, ApiPods.protobuf(json));
    }
    objects.put(key, next);
    record(new Change(old, next, version));
    return next;
  }

  synchronized boolean delete(String resource, String namespace, String name) {
    Stored old = objects.remove(key(resource, namespace, name));
    if (old != null) {
      record(new Change(old, null, ++version));
    }
    return old != null;
  }

  synchronized Watcher watch(ApiRequest request) {
    Watcher watcher = new Watcher(request);
    String asked = request.query().getOrDefault("resourceVersion", "");
    long from = asked.isEmpty() ? 0 : Long.parseLong(asked);
    boolean asList = request.query().getOrDefault("sendInitialEvents", "").equals("true");
    if (from == 0 || asList) {
      objects.values().forEach(object -> watcher.tell(new Change(null, object, version)));
      if (asList) {
        watcher.events.add(new Event("LISTED", null, version));
      }
    } else if (from < oldestVersion) {
      watcher.events.add(new Event("GONE", null, version));
    } else {
      history.stream().filter(change -> change.version() > from).forEach(watcher::tell);
    }
    watchers.add(watcher);
    return watcher;
  }

  /** As the real server, it sends none to a watch that began at the present version. */
  synchronized void bookmark(Watcher watcher) {
    Map<String, String> query = watcher.request.query();
    if (!watcher.silent
        && query.getOrDefault("allowWatchBookmarks", "").equals("true")
        && !Long.toString(version).equals(query.get("resourceVersion"))) {
      watcher.events.add(new Event("BOOKMARK", null, version));
    }
  }

  synchronized void bookmarkAll() {
    watchers.forEach(this::bookmark);
  }

  synchronized void unwatch(Watcher watcher) {
    watchers.remove(watcher);
  }

  synchronized List<ApiRequest> watches() {
    return watchers.stream().filter(each -> !each.silent).map(each -> each.request).toList();
  }

  synchronized void silenceWatches() {
    watchers.forEach(watcher -> watcher.silent = true);
  }

  synchronized void endWatches(String how) {
    watchers.forEach(watcher -> watcher.events.add(new Event(how, null, version)));
    watchers.clear();
  }

  synchronized void forgetHistory() {
    history.clear();
    oldestVersion = ++version;
    endWatches("GONE");
  }

  private void record(Change change) {
    history.add(change);
    watchers.forEach(watcher -> watcher.tell(change));
  }

  private static String key(String resource, String namespace, String name) {
    return resource + "/" + namespace + "/" + name;
  }

  private static boolean matches(ApiRequest request, @Nullable Stored object) {
    return object != null
        && object.resource().equals(request.resource())
        && (request.namespace().isEmpty() || request.namespace().equals(object.meta("namespace")))
        && ApiSelectors.match(request, object.json());
  }
}
