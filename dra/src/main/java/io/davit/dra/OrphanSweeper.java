package io.davit.dra;

import io.davit.core.ComponentHealth;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.CallGuard;
import io.davit.core.internal.text.Errors;
import io.davit.kube.internal.http.ApiException;
import java.time.Duration;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Finds held claims that the API server no longer backs, for which no unprepare may ever come, and
 * releases them. A claim about which the API server cannot be asked is left alone. Runs on the
 * loop.
 */
final class OrphanSweeper {
  /** The claim of a force-deleted pod is gone while its containers are still being stopped. */
  static final Duration GRACE = Duration.ofMinutes(1);

  private static final Logger log = LoggerFactory.getLogger(OrphanSweeper.class);

  private record Suspect(String problem, long due) {}

  private final ComponentRuntime runtime;
  private final ClaimLedger ledger;
  private final Claims claims;
  private final CallGuard guard;
  private final Duration interval;
  private final Map<String, Suspect> suspects = new TreeMap<>();
  private long nextSweep;
  private boolean sweeping;
  private boolean closed;

  OrphanSweeper(
      ComponentRuntime runtime,
      ClaimLedger ledger,
      Claims claims,
      CallGuard guard,
      Duration interval) {
    this.runtime = runtime;
    this.ledger = ledger;
    this.claims = claims;
    this.guard = guard;
    this.interval = interval;
    nextSweep = runtime.loop().nanoTime();
  }

  void tick() {
    long now = runtime.loop().nanoTime();
    boolean all = now - nextSweep >= 0;
    if (sweeping || !(all || suspects.keySet().stream().anyMatch(this::isDue))) {
      return;
    }
    sweeping = true;
    if (all) {
      nextSweep = now + interval.toNanos();
    }
    runtime
        .loop()
        .then(
            runtime.loop().blocking(ledger::readAll),
            (records, error) -> {
              if (error != null) {
                log.warn("cannot look for orphaned claims: {}", Errors.describe(error));
                sweeping = false;
                return;
              }
              suspects.keySet().retainAll(records.stream().map(ClaimRecord::uid).toList());
              visit(
                  records.stream()
                      .filter(record -> all || isDue(record.uid()))
                      .toList()
                      .iterator());
            });
  }

  /** One at a time, to be gentle with the API server. */
  private void visit(Iterator<ClaimRecord> rest) {
    if (closed || !rest.hasNext()) {
      sweeping = false;
      return;
    }
    ClaimRecord record = rest.next();
    boolean due = isDue(record.uid());
    runtime
        .loop()
        .then(
            guard.call(() -> due ? release(record) : examine(record)),
            (reason, error) -> {
              if (error != null && due) {
                suspect(record, "cannot release it: " + Errors.describe(error));
              } else if (error != null || reason.isEmpty()) {
                suspects.remove(record.uid());
              } else if (!suspects.containsKey(record.uid())) {
                suspect(record, reason.get());
              }
              visit(rest);
            });
  }

  private Optional<String> examine(ClaimRecord record) throws InterruptedException {
    try {
      return claims.whyOrphaned(record);
    } catch (ApiException unknown) {
      return Optional.empty();
    }
  }

  private Optional<String> release(ClaimRecord record) throws Exception {
    claims.releaseIfOrphaned(record.uid());
    return Optional.empty();
  }

  private void suspect(ClaimRecord record, String reason) {
    String problem = record.held().describe() + " is orphaned: " + reason;
    suspects.put(record.uid(), new Suspect(problem, runtime.loop().nanoTime() + GRACE.toNanos()));
  }

  private boolean isDue(String uid) {
    Suspect suspect = suspects.get(uid);
    return suspect != null && runtime.loop().nanoTime() - suspect.due >= 0;
  }

  ComponentHealth health() {
    List<String> problems = suspects.values().stream().map(Suspect::problem).toList();
    return new ComponentHealth(true, true, problems);
  }

  void close() {
    closed = true;
  }
}
