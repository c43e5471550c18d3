package io.davit.kube.internal.watch;

import io.davit.kube.internal.http.ApiException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * A local copy of some API objects that heals itself after silence, 410 and outages, missed deletes
 * included. An object that cannot be decoded is named in {@link #problems}, and its last good
 * version stays. Any thread may call any method.
 */
public interface Watch<T> extends AutoCloseable {
  /** The key of {@link #items}: {@code namespace/name}, or the name alone without a namespace. */
  static String key(String namespace, String name) {
    return namespace.isEmpty() ? name : namespace + "/" + name;
  }

  /** A field selector for the one object with this name. */
  static String named(String name) {
    return "metadata.name=" + name;
  }

  /** An immutable snapshot, sorted by key. It is empty until {@link #isSynced}. */
  Map<String, T> items();

  /** Whether a list has ever succeeded. */
  boolean isSynced();

  /**
   * Whether {@link #items} can be acted on: it comes from a consistent list and every event since,
   * and the server was heard from when it was last due.
   */
  boolean isFresh();

  /** As {@link #isFresh()}, and the latest version of this object, if any, could be decoded. */
  boolean isFresh(String key);

  /** The time since the server last confirmed the view; empty if it never has. */
  Optional<Duration> age();

  /** Why the watch is down, while it is. A 404 means that the resource type is not installed. */
  Optional<ApiException> failure();

  /** Lines for a component's health: staleness with its age and cause, and undecodable objects. */
  List<String> problems();

  @Override
  void close();
}
