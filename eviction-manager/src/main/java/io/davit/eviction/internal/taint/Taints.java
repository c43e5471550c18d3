package io.davit.eviction.internal.taint;

import io.davit.core.internal.status.Metrics;
import io.davit.proto.eviction.ConditionType;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Keeps the taints of the Node and the CustomNodeResource in step with conditions. Loop only. */
public final class Taints {
  private static final String GAUGE = "eviction_taint";

  private final Metrics metrics;
  private final Conditions conditions;
  private final @Nullable NodeTaints node;
  private final TaintReporter reporter;
  private List<ActiveTaint> shown = List.of();

  /** A dry run has no {@code node}, and writes nothing. */
  public Taints(
      Metrics metrics, Conditions conditions, @Nullable NodeTaints node, TaintReporter reporter) {
    this.metrics = metrics;
    this.conditions = conditions;
    this.node = node;
    this.reporter = reporter;
  }

  public void start() {
    conditions.start();
  }

  public void sight(String plugin, MetCondition condition, boolean dryRun) {
    conditions.sight(plugin, condition, dryRun);
  }

  public void reconcile() {
    Conditions.Holding ofNode = conditions.holding(ConditionType.NODE_CONDITION);
    if (node != null) {
      node.reconcile(ofNode);
      reporter.update(conditions.holding(ConditionType.CNR_CONDITION));
    }
    List<ActiveTaint> now = active();
    shown.stream()
        .filter(old -> !now.contains(old))
        .forEach(old -> metrics.remove(GAUGE, tags(old)));
    now.forEach(taint -> metrics.gauge(GAUGE, 1, tags(taint)));
    shown = now;
  }

  private static String[] tags(ActiveTaint taint) {
    return new String[] {"type", taint.type(), "key", taint.key(), "effect", taint.effect()};
  }

  public List<ActiveTaint> active() {
    return node == null ? List.of() : Stream.concat(node.active(), reporter.active()).toList();
  }

  public List<String> problems() {
    return node == null ? List.of() : node.problems();
  }

  public void close() {
    if (node != null) {
      node.close();
    }
  }
}
