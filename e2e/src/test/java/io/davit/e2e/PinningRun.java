package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.davit.e2e.CpuLog.Sample;
import io.davit.skeleton.CpuSet;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;

/**
 * Kills what lies between {@code cpu-pinning} and a container while pods come and go. A pod with a
 * CPU of its own must show it in its first command, and no other pod may ever show it.
 */
final class PinningRun implements AutoCloseable {
  enum Part {
    CONTAINERD,
    KUBELET,
    AGENT,
    PLUGIN
  }

  private static final int PORT = 9300;

  private final RealNode node;
  private final Path dir;
  private final Path settings;
  private final boolean required;
  private final Random random = new Random(Long.getLong("davit.seed", 1));
  private final Map<Part, Program> programs = new EnumMap<>(Part.class);
  private final List<CpuLog> owners = new ArrayList<>();
  private final List<CpuLog> others = new ArrayList<>();

  /** By pod, the uptime until which the runtime may have run it without having asked the agent. */
  private final Map<CpuLog, Double> unasked = new HashMap<>();

  /**
   * @param required whether the runtime's {@code required_plugins} names the agent
   */
  PinningRun(RealNode node, boolean required) throws IOException {
    this.node = node;
    this.required = required;
    dir = Files.createTempDirectory(Path.of("/run"), "pin");
    settings = node.dir().resolve("containerd.d/pinning.toml");
    Files.writeString(
        settings,
        """
        version = 2
        [plugins."io.containerd.nri.v1.nri"]
          plugin_registration_timeout = "60s"
          plugin_request_timeout = "60s"
          default_validator = { enable = %s, required_plugins = ["davit-qrm"] }
        """
            .formatted(required));
    node.nodectl("restart", "containerd");
    node.installKatalystCrds();
    start(Part.AGENT);
    start(Part.PLUGIN);
    awaitRecovery();
    create(others, "lasting");
    awaitSettled(others.getLast());
    addOwnerInPeace();
  }

  /** Kills these parts and starts them again, while one pod arrives, or an owner too. */
  void round(boolean ownerArrives, Part... parts) throws IOException, InterruptedException {
    System.out.println("Killing " + List.of(parts) + (ownerArrives ? " as an owner arrives" : ""));
    if (ownerArrives) {
      node.deletePod(owners.getLast().pod());
    }
    for (Part part : parts) {
      stop(part);
    }
    List<CpuLog> arrivals = new ArrayList<>(List.of(create(others, "other")));
    if (ownerArrives) {
      arrivals.add(create(owners, "owner"));
    }
    Thread.sleep(random.nextInt(2000));
    for (Part part : parts) {
      start(part);
    }
    awaitRecovery();
    awaitSettled(owners.getLast());
    awaitSettled(others.getFirst());
    awaitSettled(others.getLast());

    if (!required) {
      double now = CpuLog.now();
      arrivals.forEach(pod -> unasked.put(pod, now));
    } else if (ownerArrives && List.of(parts).stream().noneMatch(programs::containsKey)) {
      assertPinnedFromTheStart(owners.getLast());
    }
    if (!ownerArrives) {
      node.deletePod(owners.getLast().pod());
      addOwnerInPeace();
    }
    assertNobodyShared();
    node.deletePod(others.getLast().pod());
  }

  private void addOwnerInPeace() throws IOException {
    CpuLog owner = create(owners, "owner");
    awaitSettled(owner);
    assertPinnedFromTheStart(owner);
  }

  private CpuLog create(List<CpuLog> kind, String prefix) {
    CpuLog log = new CpuLog(prefix + "-" + required + "-" + kind.size(), dir);
    kind.add(log);
    // With no request, a pod that is confined to one CPU of a busy machine can starve for a minute.
    node.create(log.manifest().request("cpu", owners.contains(log) ? "1" : "300m"));
    return log;
  }

  /** The plugin never gives the first CPU away. */
  private static boolean isPinned(Sample sample) {
    return sample.cpus().size() == 1 && !sample.cpus().equals(CpuSet.of(0));
  }

  private void awaitSettled(CpuLog log) throws IOException {
    double since = CpuLog.now();
    await(log.pod() + " runs on the right CPUs")
        .untilAsserted(() -> {
          Sample last = assertThat(log.samples()).last().actual();
          assertThat(last.from()).isGreaterThan(since);
          if (owners.contains(log)) {
            assertThat(last).matches(PinningRun::isPinned);
          } else if (!owners.isEmpty()) {
            CpuSet taken = owners.getLast().samples().getLast().cpus();
            assertThat(last.cpus().intersection(taken)).isEqualTo(CpuSet.of());
          }
        });
  }

  private static void assertPinnedFromTheStart(CpuLog owner) throws IOException {
    assertThat(owner.samples().getFirst())
        .as("the first command of %s", owner.pod())
        .matches(PinningRun::isPinned);
  }

  private void assertNobodyShared() throws IOException {
    for (CpuLog log : List.of(owners.getLast(), others.getFirst(), owners.getLast())) {
      awaitSettled(log); // so that their samples overlap
    }
    int compared = 0;
    for (CpuLog owner : owners) {
      List<Sample> own = judged(owner).stream().dropWhile(sample -> !isPinned(sample)).toList();
      if (own.isEmpty()) {
        continue;
      }
      CpuSet cpus = own.getFirst().cpus();
      assertThat(own).as("the CPUs of %s", owner.pod()).extracting(Sample::cpus).containsOnly(cpus);
      for (CpuLog other : others) {
        List<Sample> meanwhile =
            judged(other).stream()
                .filter(
                    each -> each.from() > own.getFirst().to() && each.to() < own.getLast().from())
                .toList();
        assertThat(meanwhile)
            .as("%s, while %s had CPU %s", other.pod(), owner.pod(), cpus)
            .allMatch(sample -> sample.cpus().intersection(cpus).isEmpty());
        compared += meanwhile.size();
      }
    }
    assertThat(compared).isPositive();
    System.out.printf(
        "%d owners shared their CPU in none of %d samples%n", owners.size(), compared);
  }

  private List<Sample> judged(CpuLog log) throws IOException {
    double since = unasked.getOrDefault(log, 0.0);
    return log.samples().stream().filter(sample -> sample.from() > since).toList();
  }

  private void start(Part part) {
    switch (part) {
      case CONTAINERD -> node.nodectl("start", "containerd");
      case KUBELET -> node.nodectl("start", "kubelet");
      case AGENT -> start(part, "agent", "--qrm=best-effort");
      case PLUGIN -> start(part, "cpu-pinning");
    }
  }

  private void start(Part part, String command, String... args) {
    Launch launch = Launch.example(command, args);
    launch.command.addAll(
        List.of(
            "--plugin-dir=" + dir.resolve("plugins"),
            "--state-dir=" + dir.resolve(command),
            "--http-port=" + portOf(part)));
    programs.put(part, node.start(launch));
  }

  private void stop(Part part) {
    switch (part) {
      case CONTAINERD -> node.nodectl("stop", "containerd");
      case KUBELET -> node.nodectl("stop", "kubelet");
      case AGENT, PLUGIN -> programs.get(part).kill();
    }
  }

  private void awaitRecovery() {
    await()
        .untilAsserted(() -> {
          readiness(Part.PLUGIN);
          assertThat(readiness(Part.AGENT)).doesNotContain("not through NRI");
        });
  }

  private String readiness(Part part) {
    return node.run("busybox", "wget", "-qO-", "http://127.0.0.1:" + portOf(part) + "/readyz");
  }

  private static int portOf(Part part) {
    return PORT + (part == Part.AGENT ? 0 : 1);
  }

  @Override
  public void close() throws IOException {
    Files.delete(settings);
    node.nodectl("restart", "containerd");
  }
}
