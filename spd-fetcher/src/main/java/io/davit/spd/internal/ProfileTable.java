package io.davit.spd.internal;

import static java.util.concurrent.CompletableFuture.completedFuture;

import io.davit.spd.SpdLookup;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The entries, and the hand-over between threads that look up and the loop. Reading takes no lock
 * and allocates nothing. The lock is for misses and changes, and is never held over I/O.
 */
public final class ProfileTable {
  public static final int MAX_NAMES = 20_000;

  /** Of names with no profile. Past it, only those that the CNC lists are let in. */
  public static final int MAX_UNKNOWN_NAMES = 4_000;

  public static final String NOT_RUNNING = "the profile fetcher is not running";
  private static final String FULL = "the profile cache is at its limit of " + MAX_NAMES + " names";
  private static final String FLOODED =
      "the profile cache is at its limit of " + MAX_UNKNOWN_NAMES + " names without a profile";

  private final Map<String, Map<String, Entry>> byNamespace = new ConcurrentHashMap<>();
  private final Lookups lookups;
  private Consumer<ProfileKey> onRemoved = key -> {};
  private int size;
  private int unknown;
  private long refused;
  private boolean closed;

  public ProfileTable(Lookups lookups) {
    this.lookups = lookups;
  }

  /** Sets what is told, on the loop, of each entry that leaves. */
  synchronized void onRemoved(Consumer<ProfileKey> observer) {
    onRemoved = observer;
  }

  public @Nullable Entry find(String namespace, String name) {
    Map<String, Entry> byName = byNamespace.get(namespace);
    return byName == null ? null : byName.get(name);
  }

  List<Entry> entries() {
    return byNamespace.values().stream().flatMap(byName -> byName.values().stream()).toList();
  }

  /**
   * Joins the wait for a name, which is shared and must not be handed to users.
   *
   * @param first told, under the lock, if nobody was waiting yet
   */
  public synchronized CompletableFuture<SpdLookup> await(
      ProfileKey key, boolean listed, long now, Consumer<Entry> first) {
    if (closed) {
      return completedFuture(lookups.unavailable(NOT_RUNNING));
    }
    Entry entry = find(key.namespace(), key.name());
    if (entry == null) {
      if (size >= MAX_NAMES || (unknown >= MAX_UNKNOWN_NAMES && !listed)) {
        refused++;
        return completedFuture(lookups.unavailable(size >= MAX_NAMES ? FULL : FLOODED));
      }
      entry = add(key, now);
    }
    SpdLookup cached = entry.serve();
    if (cached != null) {
      return completedFuture(cached);
    }
    CompletableFuture<SpdLookup> waiting = entry.waiting;
    if (waiting == null) {
      waiting = new CompletableFuture<>();
      entry.waiting = waiting;
      first.accept(entry);
    }
    return waiting;
  }

  synchronized Entry add(ProfileKey key, long now) {
    Entry entry = new Entry(key, now);
    byNamespace
        .computeIfAbsent(key.namespace(), _ -> new ConcurrentHashMap<>())
        .put(key.name(), entry);
    size++;
    unknown++;
    return entry;
  }

  /** Makes the entry's state visible, and ends the wait for it. */
  void publish(Entry entry) {
    SpdLookup answer = entry.describe(lookups);
    CompletableFuture<SpdLookup> waiting;
    synchronized (this) {
      if (entry.countedAsProfile != (entry.profile != null)) {
        entry.countedAsProfile = !entry.countedAsProfile;
        unknown += entry.countedAsProfile ? -1 : 1;
      }
      entry.answer = answer;
      waiting = entry.waiting;
      entry.waiting = null;
    }
    if (waiting != null) {
      if (!Entry.isConfirmedProfile(answer)) {
        entry.poorAnswers.increment();
      }
      waiting.complete(answer);
    }
  }

  /** Removes the entry, unless a lookup has just begun to wait for it. */
  synchronized void remove(Entry entry) {
    Map<String, Entry> byName = byNamespace.get(entry.key.namespace());
    if (entry.waiting == null && byName != null && byName.remove(entry.key.name(), entry)) {
      onRemoved.accept(entry.key);
      size--;
      unknown -= entry.countedAsProfile ? 0 : 1;
      if (byName.isEmpty()) {
        byNamespace.remove(entry.key.namespace());
      }
    }
  }

  /** Whether new names are being refused, unless the CNC lists them. */
  synchronized boolean isFlooded() {
    return unknown >= MAX_UNKNOWN_NAMES;
  }

  /** Removes a name that has no profile, as if it had been refused in the first place. */
  void turnAway(Entry entry) {
    CompletableFuture<SpdLookup> waiting;
    synchronized (this) {
      waiting = entry.waiting;
      entry.waiting = null;
      remove(entry);
      refused++;
    }
    if (waiting != null) {
      waiting.complete(lookups.unavailable(FLOODED));
    }
  }

  /** Whether names without a profile should give up their place as soon as they can. */
  synchronized boolean isCrowded() {
    return unknown > MAX_UNKNOWN_NAMES / 4;
  }

  /** The number of lookups turned away since the last call. */
  synchronized long takeRefused() {
    long count = refused;
    refused = 0;
    return count;
  }

  /** Forgets everything, and answers those who wait. */
  public synchronized void close() {
    closed = true;
    for (Entry entry : entries()) {
      if (entry.waiting != null) {
        entry.waiting.complete(lookups.unavailable(NOT_RUNNING));
      }
    }
    byNamespace.clear();
  }
}
