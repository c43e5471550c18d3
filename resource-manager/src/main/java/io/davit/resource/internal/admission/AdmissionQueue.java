package io.davit.resource.internal.admission;

import com.google.common.collect.Maps;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.EventLoop;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Decides whose admission is next. Hints hold only until a plugin's next Allocate, so admissions
 * that share a plugin take turns. Confined to the loop.
 */
final class AdmissionQueue {
  /** Then a turn is over, or one hung plugin would hold up the others that its pod uses. */
  private static final Duration MAX_TURN = Duration.ofSeconds(1);

  private record Turn(Set<String> plugins, Cancellable timer) {}

  private final EventLoop loop;
  private final Runnable onOverrun;

  // The lines in which pods wait with the plugins that they need, from the most urgent.
  private final Map<TrackedPod, Set<String>> awaited = new LinkedHashMap<>();
  private final Map<TrackedPod, Set<String>> firstTries = new LinkedHashMap<>();
  private final Map<TrackedPod, Set<String>> retries = new LinkedHashMap<>();
  private final List<Map<TrackedPod, Set<String>>> lines = List.of(awaited, firstTries, retries);
  private final Map<TrackedPod, Turn> turns = new HashMap<>();

  AdmissionQueue(EventLoop loop, Runnable onOverrun) {
    this.loop = loop;
    this.onOverrun = onOverrun;
  }

  /**
   * Says which plugins the pod waits for, if any. It keeps its place while its line is the same.
   */
  void offer(TrackedPod pod, Set<String> plugins) {
    int own = plugins.isEmpty() ? -1 : pod.refused ? 2 : pod.awaited ? 0 : 1;
    for (int i = 0; i < lines.size(); i++) {
      if (i == own) {
        lines.get(i).put(pod, plugins);
      } else {
        lines.get(i).remove(pod);
      }
    }
  }

  /** Begins the turns that can begin now, and returns their pods. */
  List<TrackedPod> next(Map<String, PluginClient> clients) {
    Set<String> slow = slow(clients);
    Set<String> taken = new HashSet<>(slow);
    turns.values().forEach(turn -> taken.addAll(turn.plugins()));
    List<TrackedPod> begun = new ArrayList<>();
    for (Map<TrackedPod, Set<String>> line : lines) {
      // Kept from the later lines, or those could starve a pod that needs several plugins at once.
      Set<String> spokenFor = new HashSet<>();
      var waiting = line.entrySet().iterator();
      while (waiting.hasNext() && !taken.containsAll(clients.keySet())) {
        Map.Entry<TrackedPod, Set<String>> entry = waiting.next();
        Set<String> plugins = entry.getValue();
        if (Collections.disjoint(plugins, taken)) {
          begin(entry.getKey(), plugins);
          begun.add(entry.getKey());
          taken.addAll(plugins);
          waiting.remove();
        } else if (Collections.disjoint(plugins, slow)) {
          spokenFor.addAll(plugins);
        }
      }
      taken.addAll(spokenFor);
    }
    return begun;
  }

  /** The plugins that have yet to answer a call from a turn that is over. */
  Set<String> slow(Map<String, PluginClient> clients) {
    Set<String> slow =
        new HashSet<>(Maps.filterValues(clients, PluginClient::isAdmitting).keySet());
    turns.values().forEach(turn -> slow.removeAll(turn.plugins()));
    return slow;
  }

  private void begin(TrackedPod pod, Set<String> plugins) {
    Runnable overrun =
        () -> {
          endTurn(pod);
          onOverrun.run();
        };
    turns.put(pod, new Turn(plugins, loop.schedule(MAX_TURN, overrun)));
  }

  void endTurn(TrackedPod pod) {
    Turn turn = turns.remove(pod);
    if (turn != null) {
      turn.timer().cancel();
    }
  }

  void close() {
    List.copyOf(turns.keySet()).forEach(this::endTurn);
  }
}
