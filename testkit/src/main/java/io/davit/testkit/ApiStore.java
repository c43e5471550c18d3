package io.davit.testkit;

import com.google.common.base.Splitter;
import com.google.protobuf.ByteString;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

/** The fake API server's objects, their history and the watches on them. */
final class ApiStore {
  /** An object, which nobody changes once stored; a pod also has its protobuf bytes. */
  record Stored(String resource, ObjectNode json, ByteString protobuf) {
    String meta(String field) {
      return json.path("metadata").path(field).asString("");
    }
  }

  /** A change, or with no object, the end of a watch: {@code END}, {@code GONE} or {@code DROP}. */
  record Event(String type, @Nullable Stored object, long version) {}

  record Listing(List<Stored> items, long version) {}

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

  synchronized Listing list(ApiRequest request) {
    return new Listing(
        objects.values().stream().filter(object -> matches(request, object)).toList(), version);
  }

  /** Stores {@code json}, which it takes over, and fills in what the server owns. */
  synchronized Stored put(String resource, ObjectNode json, ByteString protobuf) {
    Stored next = new Stored(resource, json, protobuf);
    String key = key(resource, next.meta("namespace"), next.meta("name"));
    Stored old = objects.get(key);
    ObjectNode meta = json.withObjectProperty("metadata");
    if (next.meta("uid").isEmpty()) {
      meta.put("uid", old == null ? UUID.randomUUID().toString() : old.meta("uid"));
    }
    if (old != null) {
      meta.put("resourceVersion", old.meta("resourceVersion"));
      if (old.equals(next)) {
        return old;
      }
    }
    meta.put("resourceVersion", Long.toString(++version));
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
    if (from == 0) {
      objects.values().forEach(object -> watcher.tell(new Change(null, object, version)));
    } else if (from < oldestVersion) {
      watcher.events.add(new Event("GONE", null, version));
    } else {
      history.stream().filter(change -> change.version() > from).forEach(watcher::tell);
    }
    watchers.add(watcher);
    return watcher;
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
    if (object == null
        || !object.resource().equals(request.resource())
        || !(request.namespace().isEmpty()
            || request.namespace().equals(object.meta("namespace")))) {
      return false;
    }
    String selector = request.query().getOrDefault("fieldSelector", "");
    for (String term : Splitter.on(',').omitEmptyStrings().split(selector)) {
      List<String> sides = Splitter.onPattern("[!=]?=").limit(2).splitToList(term);
      JsonNode field = object.json().at("/" + sides.get(0).replace('.', '/'));
      if (field.asString("").equals(sides.get(1)) == term.contains("!=")) {
        return false;
      }
    }
    return true;
  }
}
