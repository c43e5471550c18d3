package io.davit.kube.internal.watch;

import com.google.common.collect.ImmutableSortedMap;
import io.davit.core.internal.text.Errors;
import io.davit.kube.internal.http.Encoding;
import io.davit.kube.internal.http.Encoding.Event;
import io.davit.kube.internal.http.Encoding.Meta;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.Function;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The decoded objects of one watch, and those that would not decode. Changed only on the loop. */
final class ObjectStore<R, T> {
  private static final Logger log = LoggerFactory.getLogger(ObjectStore.class);

  /** No object can have this key. */
  private static final String NAMELESS = "(name unreadable)";

  private final String plural;
  private final Encoding<R> encoding;
  private final Function<R, T> decoder;
  private final Runnable onUndecodable;
  private final SortedMap<String, T> items = new TreeMap<>();
  private final SortedMap<String, String> undecodable = new TreeMap<>();

  ObjectStore(String plural, Encoding<R> encoding, Function<R, T> decoder, Runnable onUndecodable) {
    this.plural = plural;
    this.encoding = encoding;
    this.decoder = decoder;
    this.onUndecodable = onUndecodable;
  }

  Map<String, T> items() {
    return ImmutableSortedMap.copyOfSorted(items);
  }

  /** A line about each undecodable object, by key. */
  Map<String, String> undecodable() {
    return ImmutableSortedMap.copyOfSorted(undecodable);
  }

  /** Takes one page of a list, and adds its keys to {@code listed}. */
  void putAll(List<R> objects, Set<String> listed) {
    for (R object : objects) {
      try {
        String key = named(encoding.meta(object));
        listed.add(key);
        put(key, object);
      } catch (IOException e) {
        listed.add(NAMELESS);
        setAside(NAMELESS, e);
      }
    }
  }

  /** Ends a list, by dropping what it did not have. */
  void retain(Set<String> listed) {
    items.keySet().retainAll(listed);
    undecodable.keySet().retainAll(listed);
  }

  /**
   * Applies an event and returns its resource version.
   *
   * @throws IOException if there is no telling what it changed, so that only a list can
   */
  String apply(Event<R> event) throws IOException {
    Meta meta = encoding.meta(event.object());
    switch (event.type()) {
      case "ADDED", "MODIFIED" -> put(named(meta), event.object());
      case "DELETED" -> {
        items.remove(named(meta));
        undecodable.remove(named(meta));
      }
      case "BOOKMARK" -> {}
      default -> throw new IOException("unknown event type \"" + event.type() + "\"");
    }
    return meta.resourceVersion();
  }

  private static String named(Meta meta) throws IOException {
    if (meta.name().isEmpty()) {
      throw new IOException("an object has no name");
    }
    return Watch.key(meta.namespace(), meta.name());
  }

  private void put(String key, R object) {
    try {
      items.put(key, decoder.apply(object));
      undecodable.remove(key);
    } catch (RuntimeException e) {
      setAside(key, e);
    }
  }

  private void setAside(String key, Exception cause) {
    String problem =
        Errors.oneLine("cannot decode " + plural + " " + key + ": " + Errors.describe(cause));
    onUndecodable.run();
    if (undecodable.put(key, problem) == null) {
      log.warn("{}; keeping any earlier version", problem);
    }
  }
}
