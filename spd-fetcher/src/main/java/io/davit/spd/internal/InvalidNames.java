package io.davit.spd.internal;

import io.davit.core.internal.concurrent.EventLoop;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The pods that have lately named a profile which cannot exist. Each is logged once. Any thread.
 */
public final class InvalidNames {
  private static final Logger log = LoggerFactory.getLogger(InvalidNames.class);
  private static final int MAX_KEPT = 500;
  private static final int MAX_SHOWN = 5;
  private static final Duration SHOWN_FOR = Duration.ofMinutes(5);

  private final EventLoop loop;
  private final Map<String, Long> lastSeen = new LinkedHashMap<>();

  public InvalidNames(EventLoop loop) {
    this.loop = loop;
  }

  public synchronized void seen(String problem) {
    if (lastSeen.replace(problem, loop.nanoTime()) == null) {
      dropOld();
      if (lastSeen.size() < MAX_KEPT) {
        lastSeen.put(problem, loop.nanoTime());
        log.warn("{}", problem);
      }
    }
  }

  public synchronized List<String> problems() {
    dropOld();
    return lastSeen.keySet().stream().limit(MAX_SHOWN).toList();
  }

  private void dropOld() {
    lastSeen.values().removeIf(seen -> loop.nanoTime() - seen > SHOWN_FOR.toNanos());
  }
}
