package io.davit.skeleton.internal;

import io.davit.core.internal.Env;
import io.davit.proto.reporter.FieldType;
import io.davit.proto.reporter.ReportContent;
import io.davit.skeleton.ReporterPlugin;
import io.davit.skeleton.Reports;
import java.util.List;
import java.util.Map;

/** Reports one field in a {@link Rehearsal}. */
final class ReporterStandIn implements ReporterPlugin {
  static Rehearsal.Script script(Env env, PluginTimings timings) {
    return new Rehearsal.Script(new ReporterService(env, new ReporterStandIn(), timings), Map.of());
  }

  @Override
  public String name() {
    return "warm-up";
  }

  @Override
  public List<ReportContent> report() {
    return List.of(Reports.field(Reports.NODE_RESOURCE, FieldType.Metadata, "Labels", "{}"));
  }
}
