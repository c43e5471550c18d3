package io.davit.reporter;

import io.davit.proto.reporter.GetReportContentResponse;

/**
 * Follows each plugin's report, as the plugin sent it: before conversion, checks and merging.
 *
 * <p>A listener's methods run one at a time on a library thread, and may block. While one runs,
 * only each plugin's newest report waits for it. A throw is logged, and harms nothing else.
 */
@FunctionalInterface
public interface ReportListener {
  /** Called when a plugin's report differs from its last, and at start for each restored one. */
  void onReport(String plugin, GetReportContentResponse report) throws Exception;

  /** Called when a plugin has been away for the grace period, and its report is withdrawn. */
  default void onWithdrawn(String plugin) throws Exception {}
}
