package io.davit.dra.internal.claim;

import io.davit.core.ComponentHealth;
import io.davit.core.internal.concurrent.CallGuard;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.text.Errors;
import io.davit.kube.internal.watch.Watch;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Finds the claims whose pods the scheduler holds back for this node's devices, and has them bound.
 * No call of the kubelet's comes that early. Runs on the loop.
 */
public final class ClaimBinder {
  private final ClaimSource source;
  private final ClaimPreparer preparer;
  private final EventLoop loop;
  private final CallGuard guard;
  private final Set<ClaimId> running = new HashSet<>();
  private final Set<ClaimId> triedSinceTick = new HashSet<>();
  private final Map<ClaimId, String> failures = new HashMap<>();
  private @Nullable Watch<Optional<ClaimId>> watch;

  public ClaimBinder(ClaimSource source, ClaimPreparer preparer, EventLoop loop, CallGuard guard) {
    this.source = source;
    this.preparer = preparer;
    this.loop = loop;
    this.guard = guard;
  }

  /** Begins to watch, unless it has. Only a driver that binds needs the right to. */
  public void start() {
    loop.check();
    if (watch == null) {
      watch = source.watchAwaitingBinding(this::bindWaiting);
    }
  }

  /** Tries again what has failed. */
  public void tick() {
    triedSinceTick.clear();
    bindWaiting();
  }

  private void bindWaiting() {
    loop.check();
    if (watch == null) {
      return;
    }
    Set<ClaimId> waiting = new HashSet<>();
    watch.items().values().forEach(claim -> claim.ifPresent(waiting::add));
    triedSinceTick.retainAll(waiting);
    failures.keySet().retainAll(waiting);
    for (ClaimId id : waiting) {
      if (!running.contains(id) && triedSinceTick.add(id)) {
        running.add(id);
        loop.then(
            guard.run(id.toString(), () -> preparer.bind(id)), (done, error) -> ended(id, error));
      }
    }
  }

  private void ended(ClaimId id, @Nullable Throwable error) {
    running.remove(id);
    if (error == null) {
      failures.remove(id);
    } else {
      failures.put(id, "cannot bind " + id + ": " + Errors.describe(error));
    }
  }

  public ComponentHealth health() {
    List<String> problems = new ArrayList<>(watch == null ? List.of() : watch.problems());
    problems.addAll(failures.values());
    return new ComponentHealth(true, true, problems);
  }

  public void close() {
    if (watch != null) {
      watch.close();
      watch = null;
    }
  }
}
