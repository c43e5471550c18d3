package io.davit.skeleton;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.davit.proto.reporter.ReportContent;
import io.davit.testkit.FakeClock;
import io.davit.testkit.FakeKatalyst;
import io.davit.testkit.ReporterClient;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ReporterPluginTest implements ReporterPlugin {
  private final FakeClock clock = new FakeClock();
  private volatile List<ReportContent> report = annotation("1");
  private volatile PluginContext context;
  private FakeKatalyst host;
  private PluginRegistrationWrapper wrapper;
  private ReporterClient client;

  @Override
  public String name() {
    return "r";
  }

  @Override
  public void start(PluginContext context) {
    this.context = context;
  }

  @Override
  public List<ReportContent> report() {
    return report;
  }

  @BeforeEach
  void register(@TempDir Path dir) {
    host = FakeKatalyst.start(dir);
    wrapper = PluginRegistrationWrapper.builder(this).pluginDir(dir).scheduler(clock).build();
    wrapper.start();
    client = host.reporter("r");
    client.awaitStreamed(annotation("1")::equals);
  }

  @AfterEach
  void close() {
    wrapper.close();
    host.close();
  }

  @Test
  void streamsOnlyWhatDiffersWhenToldAndWhenPolled() {
    report = annotation("1");
    assertThat(client.report()).isEqualTo(report);
    report = annotation("2");
    context.changed();
    client.awaitStreamed(report::equals);
    report = annotation("3");
    clock.advance(Duration.ofSeconds(5));
    client.awaitStreamed(report::equals);
    assertThat(client.streamed()).containsExactly(annotation("1"), annotation("2"), report);
  }

  @Test
  void aReportThatNoHostWouldTakeIsAnErrorAndTheLastGoodOneStays() {
    report = annotation("x".repeat(4 << 20));
    assertThatThrownBy(client::report).hasMessageContaining("no host takes more than 4194304");
    assertThat(wrapper.health().ready()).isFalse();
    report = null;
    assertThatThrownBy(client::report).hasMessageContaining("it returned null");
    report = annotation("2");
    context.changed();
    client.awaitStreamed(report::equals);
    assertThat(client.streamed()).containsExactly(annotation("1"), report);
  }

  private static List<ReportContent> annotation(String value) {
    return List.of(Reports.nodeResourceAnnotations(Map.of("a", value)));
  }
}
