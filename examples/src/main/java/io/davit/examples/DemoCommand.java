package io.davit.examples;

import static com.google.common.base.Preconditions.checkState;
import static java.util.concurrent.TimeUnit.SECONDS;

import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import com.google.common.util.concurrent.Uninterruptibles;
import io.davit.core.Component;
import io.davit.core.NodeAgent;
import io.davit.deviceplugin.Device;
import io.davit.deviceplugin.DevicePlugin;
import io.davit.deviceplugin.DevicePluginManager;
import io.davit.proto.reporter.ReportContent;
import io.davit.reporter.ReporterManager;
import io.davit.skeleton.Health;
import io.davit.skeleton.PluginRegistrationWrapper;
import io.davit.skeleton.ReporterPlugin;
import io.davit.skeleton.Reports;
import io.davit.testkit.Admission;
import io.davit.testkit.FakeKubelet;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.Stream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Spec;

@Command(
    description = {
      "Run plugins against an embedded kubelet and agent, restart things under them, and check the"
          + " outcome.",
      "It needs no root and no cluster."
    })
@SuppressWarnings("NullAway.Init") // picocli sets the field
final class DemoCommand implements Callable<Integer> {
  private static final String WIDGET = "example.com/widget";

  @Spec private CommandSpec spec;

  private final BlockingQueue<List<ReportContent>> received = new LinkedBlockingQueue<>();
  private volatile Health secondWidget = Health.HEALTHY;
  private volatile String rack = "r1";

  private final class Widgets implements DevicePlugin {
    @Override
    public String resourceName() {
      return WIDGET;
    }

    @Override
    public List<Device> devices() {
      return Stream.of(Device.of("w0"), Device.of("w1", secondWidget), Device.of("w2"))
          .map(widget -> widget.withEnv("WIDGET", widget.id()))
          .toList();
    }
  }

  private final class RackReporter implements ReporterPlugin {
    @Override
    public String name() {
      return "rack-reporter";
    }

    @Override
    public List<ReportContent> report() {
      return labelled(rack);
    }
  }

  @Override
  public Integer call() throws IOException, InterruptedException {
    // The demo is short, so SIGTERM lets it finish and tidy up.
    CountDownLatch finished = new CountDownLatch(1);
    Runtime.getRuntime()
        .addShutdownHook(
            new Thread(() -> {
              var _ = Uninterruptibles.awaitUninterruptibly(finished, 20, SECONDS);
            }));
    Path dir = Files.createTempDirectory(Path.of("/tmp"), "davit-demo");
    try {
      devicePlugin(dir);
      reporter(dir);
      say("All checks passed.");
      return 0;
    } finally {
      MoreFiles.deleteRecursively(dir, RecursiveDeleteOption.ALLOW_INSECURE);
      finished.countDown();
    }
  }

  private void devicePlugin(Path dir) {
    say("A device plugin starts before its kubelet.");
    try (FakeKubelet kubelet = new FakeKubelet(dir.resolve("kubelet"));
        DevicePluginManager plugin =
            DevicePluginManager.builder()
                .add(new Widgets())
                .pluginDir(kubelet.devicePluginDir())
                .pollInterval(Duration.ofMillis(100))
                .build()) {
      plugin.start();
      kubelet.start();
      awaitWidgets(kubelet, 3);
      admit(kubelet, "pod-1", "w0");

      say("Widget w1 breaks.");
      secondWidget = Health.UNHEALTHY;
      awaitWidgets(kubelet, 2);

      say("The kubelet restarts, and deletes the plugin's socket.");
      kubelet.restart();
      awaitWidgets(kubelet, 2);
      admit(kubelet, "pod-2", "w2");
    }
  }

  private void awaitWidgets(FakeKubelet kubelet, int count) {
    say("  ok: the kubelet offers " + kubelet.awaitAllocatable(WIDGET, count).healthyIds());
  }

  private void admit(FakeKubelet kubelet, String pod, String expected) {
    Admission admission = kubelet.admit(pod, WIDGET, 1);
    Map<String, String> env = admission.response().getEnvsMap();
    checkState(env.equals(Map.of("WIDGET", expected)), "%s got %s, not %s", pod, env, expected);
    say("  ok: " + pod + " starts with WIDGET=" + expected);
  }

  private void reporter(Path dir) throws InterruptedException {
    say("A reporter plugin starts beside a node agent.");
    try (Component plugin =
        PluginRegistrationWrapper.builder(new RackReporter())
            .pluginDir(dir.resolve("plugins"))
            .pollInterval(Duration.ofMillis(100))
            .build()) {
      plugin.start();
      runAgentUntilItKnowsTheRack(dir);

      say("The agent stops, the rack changes, and a new agent starts.");
      rack = "r2";
      runAgentUntilItKnowsTheRack(dir);
    }
  }

  private void runAgentUntilItKnowsTheRack(Path dir) throws InterruptedException {
    try (NodeAgent agent =
        NodeAgent.builder()
            .pluginDir(dir.resolve("plugins"))
            .stateDir(dir.resolve("state"))
            .add(
                ReporterManager.builder()
                    .publish(false)
                    .listener((plugin, report) -> received.add(report.getContentList()))
                    .build())
            .build()) {
      agent.start();
      List<ReportContent> report;
      do {
        report = received.poll(60, SECONDS);
        checkState(report != null, "the agent never heard of rack %s", rack);
      } while (!labelled(rack).equals(report));
      say("  ok: the agent has the label example.com/rack=" + rack);
    }
  }

  private static List<ReportContent> labelled(String rack) {
    return List.of(Reports.nodeResourceLabels(Map.of("example.com/rack", rack)));
  }

  private void say(String line) {
    spec.commandLine().getOut().println(line);
  }
}
