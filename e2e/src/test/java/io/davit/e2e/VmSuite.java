package io.davit.e2e;

import static org.junit.platform.engine.discovery.ClassNameFilter.includeClassNamePatterns;
import static org.junit.platform.engine.discovery.DiscoverySelectors.selectPackage;
import static org.junit.platform.launcher.EngineFilter.includeEngines;

import java.io.PrintWriter;
import java.io.StringWriter;
import java.time.Duration;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;
import org.junit.platform.launcher.listeners.SummaryGeneratingListener;
import org.junit.platform.launcher.listeners.TestExecutionSummary;

/**
 * Runs the {@code *VmIT} classes inside the emulated machine, where Maven would be too slow. The
 * property {@code davit.vm.test}, a regular expression, narrows them down by their simple names.
 */
public final class VmSuite extends SummaryGeneratingListener {
  private long began;

  private VmSuite() {}

  public static void main(String[] args) {
    VmSuite suite = new VmSuite();
    LauncherFactory.create()
        .execute(
            LauncherDiscoveryRequestBuilder.request()
                .selectors(selectPackage("io.davit.e2e"))
                .filters(
                    includeEngines("junit-jupiter"),
                    includeClassNamePatterns(".*VmIT"),
                    includeClassNamePatterns(
                        ".*\\.(" + System.getProperty("davit.vm.test", ".*") + ")"))
                .configurationParameter("junit.jupiter.execution.timeout.default", "15m")
                .build(),
            suite);
    TestExecutionSummary summary = suite.getSummary();
    StringWriter failures = new StringWriter();
    summary.printFailuresTo(new PrintWriter(failures), 25);
    System.out.printf(
        "%sTests run: %d, Failures: %d, Errors: 0, Skipped: %d%n",
        failures,
        summary.getTestsStartedCount(),
        summary.getTotalFailureCount(),
        summary.getTestsSkippedCount() + summary.getTestsAbortedCount());
    System.exit(
        summary.getTotalFailureCount() == 0 && summary.getTestsSucceededCount() > 0 ? 0 : 1);
  }

  @Override
  public void executionStarted(TestIdentifier test) {
    super.executionStarted(test);
    began = System.nanoTime();
    System.out.println("Running " + test.getDisplayName());
  }

  @Override
  public void executionFinished(TestIdentifier test, TestExecutionResult result) {
    super.executionFinished(test, result);
    if (test.isTest()) {
      long seconds = Duration.ofNanos(System.nanoTime() - began).toSeconds();
      System.out.printf("%s in %d s%n", result.getStatus(), seconds);
    }
  }
}
