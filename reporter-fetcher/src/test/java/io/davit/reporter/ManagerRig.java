package io.davit.reporter;

import static org.assertj.core.api.Assertions.assertThat;

import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.AppenderBase;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.internal.ComponentRuntime;
import io.davit.proto.reporter.FieldType;
import io.davit.proto.reporter.GetReportContentResponse;
import io.davit.proto.reporter.ReportContent;
import io.davit.skeleton.Reports;
import io.davit.testkit.FakeClock;
import io.micrometer.core.instrument.Counter;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.awaitility.Awaitility;
import org.awaitility.core.ThrowingRunnable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;
import org.slf4j.LoggerFactory;

/** A manager on a fake clock, and reporters on sockets. */
abstract class ManagerRig {
  // So long that ticking through a slow test never uses it up.
  static final Duration GRACE = Duration.ofDays(1);

  @TempDir Path dir;
  final FakeClock clock = new FakeClock();
  final SimpleMeterRegistry meters = new SimpleMeterRegistry();
  final ComponentRuntime pluginEnv = ComponentRuntime.standalone("plugins");
  final List<String> logged = new CopyOnWriteArrayList<>();
  ReporterManager manager;

  private final Deque<AutoCloseable> opened = new ArrayDeque<>(List.of(pluginEnv));
  private int sockets;

  @BeforeEach
  void captureLog() {
    AppenderBase<ILoggingEvent> appender =
        new AppenderBase<>() {
          @Override
          protected void append(ILoggingEvent event) {
            logged.add(event.getLevel() + " " + event.getFormattedMessage());
          }
        };
    Logger logger = (Logger) LoggerFactory.getLogger("io.davit");
    appender.start();
    logger.addAppender(appender);
    opened.add(() -> logger.detachAppender(appender));
  }

  @AfterEach
  void closeAll() throws Exception {
    if (manager != null) {
      manager.close();
    }
    assertThat(clock.pendingTimers()).isZero();
    for (AutoCloseable each : opened) {
      each.close();
    }
    assertThat(logged)
        .noneMatch(line -> line.contains("unexpected failure") || line.contains("cleanly"));
  }

  <T extends AutoCloseable> T closing(T resource) {
    opened.push(resource);
    return resource;
  }

  ReporterManager.Builder builder() {
    return ReporterManager.builder()
        .pluginDir(dir.resolve("p"))
        .stateDir(dir.resolve("s"))
        .scheduler(clock)
        .meterRegistry(meters)
        .gracePeriod(GRACE)
        .callTimeout(Duration.ofHours(1));
  }

  void start(ReporterManager.Builder builder) {
    manager = builder.build();
    manager.start();
  }

  @CanIgnoreReturnValue
  RawReporter plugin(String name, ReportContent... contents) throws IOException {
    RawReporter plugin = silentPlugin(name, true);
    plugin.send(contents);
    return plugin;
  }

  RawReporter silentPlugin(String name, boolean streams) throws IOException {
    Path socket = dir.resolve("p").resolve(sockets++ + ".sock");
    return closing(new RawReporter(pluginEnv, socket, name, streams));
  }

  static ReportContent label(String key, String value) {
    return field(FieldType.Metadata, "Labels", "{'" + key + "':'" + value + "'}");
  }

  static ReportContent field(FieldType type, String name, String quoted) {
    return Reports.field(Reports.NODE_RESOURCE, type, name, Json.text(quoted));
  }

  void awaitCached(String plugin, ReportContent... contents) {
    GetReportContentResponse report = RawReporter.report(contents);
    eventually(
        () -> assertThat(manager.endpoint(plugin).flatMap(Endpoint::cache)).contains(report));
  }

  void awaitStopped(String plugin) {
    eventually(() -> assertThat(manager.endpoint(plugin).filter(Endpoint::isStopped)).isPresent());
  }

  String problems(String plugin) {
    return String.join(
        "\n",
        manager.plugins().stream()
            .filter(status -> status.name().equals(plugin))
            .flatMap(status -> status.problems().stream())
            .toList());
  }

  double count(String name, String... tags) {
    return meters.find(name).tags(tags).counters().stream().mapToDouble(Counter::count).sum();
  }

  /** Awaits while time passes, for what waits on a pause or a retry. */
  void eventually(ThrowingRunnable assertion) {
    withTimeStill(() -> {
      clock.advance(Duration.ofMillis(100));
      assertion.run();
    });
  }

  static void withTimeStill(ThrowingRunnable assertion) {
    Awaitility.await()
        .atMost(Duration.ofSeconds(60))
        .pollInSameThread()
        .pollDelay(Duration.ZERO)
        .pollInterval(Duration.ofMillis(5))
        .untilAsserted(assertion);
  }
}
