package io.davit.eviction;

import io.davit.proto.reporter.ReportContent;
import io.davit.skeleton.NodeResource.QosLevel;
import io.davit.skeleton.NodeResource.Taint;
import io.davit.skeleton.PluginContext;
import io.davit.skeleton.ReporterPlugin;
import io.davit.skeleton.Reports;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Reports conditions as taints of the CustomNodeResource; nothing at all until it is told any. */
final class TaintReporter implements ReporterPlugin {
  private volatile @Nullable List<Taint> taints;
  private volatile Runnable changed = () -> {};

  @Override
  public String name() {
    return "cnr-taint-reporter";
  }

  @Override
  public void start(PluginContext context) {
    changed = context::changed;
  }

  @Override
  public List<ReportContent> report() {
    List<Taint> now = taints;
    return now == null ? List.of() : List.of(Reports.nodeResourceTaints(now));
  }

  void update(List<MetCondition> conditions) {
    List<Taint> wanted =
        conditions.stream()
            .flatMap(
                met ->
                    met.effects().stream()
                        .map(effect -> Taint.of(met.taintKey(), effect, QosLevel.RECLAIMED_CORES)))
            .distinct()
            .toList();
    if (!wanted.equals(taints)) {
      taints = wanted;
      changed.run();
    }
  }
}
