package io.davit.reporter;

import static io.davit.reporter.RawReporter.report;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import com.google.common.util.concurrent.Uninterruptibles;
import io.davit.core.CheckpointStore;
import io.davit.core.NodeAgent;
import io.davit.proto.reporter.FieldType;
import io.davit.proto.reporter.GetReportContentResponse;
import io.davit.proto.reporter.ReportContent;
import io.davit.skeleton.PluginContext;
import io.davit.skeleton.PluginRegistrationWrapper;
import io.davit.skeleton.ReporterPlugin;
import io.davit.skeleton.Reports;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class ReporterManagerTest extends ManagerRig {
  private static final ReportContent ONE = label("a", "1");
  private static final ReportContent TWO = label("a", "2");

  private final List<Object> heard = new CopyOnWriteArrayList<>();
  private final ReportListener recorder =
      new ReportListener() {
        @Override
        public void onReport(String plugin, GetReportContentResponse report) {
          heard.add(Map.entry(plugin, report.getContent(0)));
        }

        @Override
        public void onWithdrawn(String plugin) {
          heard.add(plugin + " withdrawn");
        }
      };

  static final class Settable implements ReporterPlugin {
    private final String name;
    private volatile ReportContent content = ONE;
    private volatile PluginContext context;

    Settable(String name) {
      this.name = name;
    }

    @Override
    public String name() {
      return name;
    }

    @Override
    public void start(PluginContext context) {
      this.context = context;
    }

    @Override
    public List<ReportContent> report() throws IOException {
      if (content == null) {
        throw new IOException("the sensor is gone");
      }
      return List.of(content);
    }

    void set(ReportContent next) {
      content = next;
      context.changed();
    }
  }

  @Test
  void hostsPluginsOnSocketsAndInProcessInsideAnAgent() {
    Settable local = new Settable("local");
    Settable remote = new Settable("remote");
    manager = builder().add(local).listener(recorder).build();
    NodeAgent agent = closing(NodeAgent.builder().add(manager).build());
    agent.start();
    closing(PluginRegistrationWrapper.builder(remote).pluginDir(dir.resolve("p")).build()).start();
    eventually(() -> assertThat(heard).hasSize(2));
    local.set(TWO);
    remote.set(TWO);
    withTimeStill(
        () -> assertThat(heard).contains(Map.entry("local", TWO), Map.entry("remote", TWO)));
    assertThat(manager.endpoints()).extracting(Endpoint::name).containsExactly("local", "remote");
    assertThat(manager.nodeResource()).isEmpty();

    local.set(null);
    eventually(() -> assertThat(problems("local")).contains("the sensor is gone"));
    awaitCached("local", TWO);
    assertThat(agent.health().ready()).isTrue();
    agent.close();
  }

  @Test
  void aDepartedPluginsReportStaysForTheGracePeriod() throws Exception {
    start(builder().listener(recorder));
    RawReporter plugin = plugin("p", ONE);
    awaitCached("p", ONE);
    plugin.server.abort();
    awaitStopped("p");
    eventually(() -> assertThat(count("reporter_plugin_unhealthy", "plugin", "p")).isPositive());
    awaitCached("p", ONE);
    clock.advance(GRACE);
    eventually(() -> assertThat(heard).containsExactly(Map.entry("p", ONE), "p withdrawn"));
    assertThat(manager.endpoints()).isEmpty();
    assertThat(count("reporter_plugin_clear", "plugin", "p")).isOne();
    manager.close();
    assertThat(checkpointFiles()).isEmpty();
  }

  @Test
  void aDepartedPluginsMetersEnd() throws Exception {
    start(builder());
    RawReporter plugin = plugin("p", field(FieldType.Status, "Resources", "{"));
    eventually(() -> assertThat(count("reporter_set_aside", "plugin", "p")).isOne());
    plugin.close();
    awaitStopped("p");

    clock.advance(GRACE);
    eventually(() -> assertThat(count("reporter_plugin_clear", "plugin", "p")).isOne());
    clock.advance(Duration.ofMinutes(2));

    eventually(() ->
        assertThat(meters.getMeters())
            .noneMatch(meter -> "p".equals(meter.getId().getTag("plugin"))));
  }

  @Test
  void anEndpointsCallFailsAfterTheManagerHasClosed() throws Exception {
    start(builder());
    plugin("p", ONE);
    awaitCached("p", ONE);
    Endpoint endpoint = manager.endpoint("p").orElseThrow();
    var underWay = endpoint.getReportContent();

    manager.close();

    assertThat(endpoint.getReportContent()).isCompletedExceptionally();
    withTimeStill(() -> assertThat(underWay).isCompletedExceptionally());
  }

  @Test
  void aDavitPluginIsPolledOnlyOnceAMinute() {
    start(builder().listener(recorder));
    Settable remote = new Settable("remote");
    closing(PluginRegistrationWrapper.builder(remote).pluginDir(dir.resolve("p")).build()).start();
    eventually(() -> assertThat(heard).hasSize(1));
    remote.set(TWO);
    withTimeStill(() -> assertThat(heard).hasSize(2));
    long before = polls();

    for (int i = 0; i < 8; i++) {
      var _ = manager.health(); // answered on the loop, which has then set the next round's timer
      long rounds = samples("reporter_get_content_cost");
      clock.advance(Duration.ofSeconds(5));
      withTimeStill(() -> assertThat(samples("reporter_get_content_cost")).isGreaterThan(rounds));
    }
    assertThat(polls()).isLessThanOrEqualTo(before + 2);

    remote.set(null);
    eventually(() -> assertThat(problems("remote")).contains("the sensor is gone"));
  }

  private long polls() {
    return samples("reporter_get_content_plugin_cost");
  }

  private long samples(String summary) {
    return meters.find(summary).summaries().stream().mapToLong(each -> each.count()).sum();
  }

  @Test
  void reportsComeBackAsStoppedEndpointsAndExpire() throws Exception {
    start(builder());
    RawReporter plugin = plugin("../p", ONE);
    for (int i = 0; i < 8; i++) { // More changes than are saved at once, so closing must save.
      plugin.send(label("a", "x" + i));
      awaitCached("../p", label("a", "x" + i));
    }
    manager.close();
    plugin.close();

    start(builder().listener(recorder));
    assertThat(manager.endpoints()).singleElement().matches(Endpoint::isStopped);
    withTimeStill(() -> assertThat(heard).containsExactly(Map.entry("../p", label("a", "x7"))));
    clock.advance(GRACE);
    eventually(() -> assertThat(manager.endpoints()).isEmpty());
  }

  @Test
  void anUnchangedReportIsNeitherSavedNorAnnouncedAgain() throws Exception {
    start(builder());
    RawReporter plugin = plugin("p", ONE);
    awaitCached("p", ONE);
    manager.close();
    plugin.polls.clear();
    Path file = checkpointFiles().get(0);
    Path original = Files.createLink(dir.resolve("original"), file);

    start(builder().listener(recorder));
    for (int i = 0; i < 2; i++) {
      eventually(() -> assertThat(plugin.polls).isNotEmpty());
      plugin.polls.take().complete(report(ONE));
    }
    eventually(() -> assertThat(heard).isNotEmpty());
    manager.close();
    assertThat(heard).containsExactly(Map.entry("p", ONE));
    assertThat(Files.isSameFile(original, file)).isTrue();
  }

  @Test
  void unreadableCheckpointsAreCountedAndTheRestAreRestored() throws Exception {
    CheckpointStore store = CheckpointStore.open(dir.resolve("s"));
    store.write("report/damaged", 1, report(ONE).toByteArray());
    Files.writeString(checkpointFiles().get(0), "cut");
    store.write("report/newer", 2, report(ONE).toByteArray());
    store.write("report/garbled", 1, new byte[] {-1});
    store.write("report/good", 1, report(ONE).toByteArray());
    start(builder());
    assertThat(manager.endpoints()).extracting(Endpoint::name).containsExactly("good");
    assertThat(count("reporter_plugin_checkpoint_read_failed")).isEqualTo(3);
    assertThat(store.read("report/newer", 2)).isPresent();
  }

  @Test
  void aFailedSaveShowsAndIsRetried() throws Exception {
    start(builder().listener(recorder));
    MoreFiles.deleteRecursively(dir.resolve("s"), RecursiveDeleteOption.ALLOW_INSECURE);
    Files.createFile(dir.resolve("s"));
    plugin("p", ONE);
    eventually(() -> assertThat(manager.health().problems().toString()).contains("checkpoint"));
    assertThat(count("reporter_plugin_checkpoint_write_failed")).isPositive();
    eventually(() -> assertThat(heard).hasSize(1));
    Files.delete(dir.resolve("s"));
    eventually(() -> assertThat(manager.health().problems()).isEmpty());
    assertThat(checkpointFiles()).hasSize(1);
  }

  @Test
  void aStuckOrThrowingListenerHarmsNoOtherAndThenGetsTheNewest() throws Exception {
    CountDownLatch entered = new CountDownLatch(1);
    CountDownLatch release = new CountDownLatch(1);
    List<ReportContent> late = new CopyOnWriteArrayList<>();
    start(
        builder()
            .listener((plugin, report) -> {
              entered.countDown();
              Uninterruptibles.awaitUninterruptibly(release);
              late.add(report.getContent(0));
              throw new AssertionError("a listener's bug");
            })
            .listener(recorder));
    RawReporter plugin = plugin("p", ONE);
    eventually(() -> assertThat(heard).hasSize(1));
    entered.await();
    for (ReportContent each : List.of(TWO, label("a", "3"))) {
      plugin.send(each);
      eventually(() -> assertThat(heard).contains(Map.entry("p", each)));
    }
    clock.advance(Duration.ofHours(1));
    eventually(() -> assertThat(manager.health().problems().toString()).contains("listener 1"));
    release.countDown();
    eventually(() -> assertThat(late).containsExactly(ONE, label("a", "3")));
  }

  @Test
  void theBuilderRefusesMisuseAtOnce() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> builder().add(new Settable("p")).add(new Settable("p")))
        .withMessage("plugin p was added twice");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> builder().defaultLabel("a", "b c"))
        .withMessageContaining("\"b c\" of label a must be");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> builder().writeInterval(Duration.ZERO))
        .withMessageContaining("writeInterval");
    assertThatIllegalArgumentException()
        .isThrownBy(() ->
            builder()
                .converter(Reports.NODE_RESOURCE, fields -> ONE)
                .converter(Reports.NODE_RESOURCE, fields -> ONE))
        .withMessageContaining("already has a converter");
  }

  private List<Path> checkpointFiles() throws IOException {
    try (Stream<Path> files = Files.list(dir.resolve("s"))) {
      return files.filter(file -> file.toString().endsWith(".ckpt")).toList();
    }
  }
}
