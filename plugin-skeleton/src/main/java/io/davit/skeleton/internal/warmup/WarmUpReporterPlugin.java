package io.davit.skeleton.internal.warmup;

import io.davit.core.internal.ComponentRuntime;
import io.davit.proto.reporter.FieldType;
import io.davit.proto.reporter.ReportContent;
import io.davit.skeleton.ReporterPlugin;
import io.davit.skeleton.Reports;
import io.davit.skeleton.internal.PluginTimings;
import io.davit.skeleton.internal.service.ReporterService;
import java.util.List;
import java.util.Map;

/** Reports one field in a {@link WarmUp}. */
public final class WarmUpReporterPlugin implements ReporterPlugin {
  public static WarmUp.Script script(ComponentRuntime runtime, PluginTimings timings) {
    return new WarmUp.Script(
        new ReporterService(runtime, new WarmUpReporterPlugin(), timings), Map.of());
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
