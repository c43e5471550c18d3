package io.davit.skeleton;

import io.davit.proto.reporter.ReportContent;
import java.util.List;

/** Reports fields of this node's CustomNodeResource. {@link Reports} builds the contents. */
public interface ReporterPlugin extends GenericPlugin {
  /**
   * Returns the whole current report. It is called at each poll, after {@link
   * PluginContext#changed()}, and when the host asks, one call at a time. What differs from the
   * last report is sent. After a throw the host keeps the last good report.
   */
  List<ReportContent> report() throws Exception;
}
