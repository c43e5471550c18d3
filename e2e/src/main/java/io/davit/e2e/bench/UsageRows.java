package io.davit.e2e.bench;

import static com.google.common.base.Preconditions.checkState;

import io.davit.e2e.bench.Session.Sized;
import io.davit.e2e.bench.subject.BenchUsage;
import io.davit.kube.KubeClients;
import io.davit.node.internal.CgroupIndex;
import io.fabric8.kubernetes.api.model.ContainerBuilder;
import io.fabric8.kubernetes.api.model.ContainerStatus;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.PodBuilder;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;

/** The row for reading the usage of real containers, once a second. */
final class UsageRows {
  private static final int PER_POD = 5;
  private static final int READINGS = 10;
  private static final Map<String, String> LABEL = Map.of("bench", "usage");

  private UsageRows() {}

  static void containers(Session session) throws IOException, InterruptedException {
    Sized figures =
        session.sized("CPU time to read usage, once a second", "containers", PER_POD, 25, 250);
    figures.figures().values().forEach(figure -> figure.fasterThanGo(2));
    Programs programs = session.programs();
    CgroupIndex index = new CgroupIndex(CgroupIndex.standardMount(), "memory");
    List<String> pods = new ArrayList<>();
    List<String> paths = new ArrayList<>();
    try (KubernetesClient client = KubeClients.create()) {
      for (int size : figures.sizes()) {
        for (Pod pod : run(client, pods.size(), size / PER_POD)) {
          String uid = pod.getMetadata().getUid();
          StringJoiner ids = new StringJoiner(",").add(uid);
          for (ContainerStatus status : pod.getStatus().getContainerStatuses()) {
            ids.add(status.getContainerID());
            Path dir =
                index
                    .container(uid, status.getContainerID().replaceFirst(".*//", ""))
                    .orElseThrow()
                    .dir();
            paths.add(dir.toString().replaceFirst(".*/sys/fs/cgroup(/memory)?", ""));
          }
          pods.add(ids.toString());
        }
        session.inTurn((side, stage) -> {
          Peer reader =
              stage.start(
                  side == Side.GO
                      ? programs.go("go-cgroups", paths.toArray())
                      : programs.java(BenchUsage.class, pods.toArray()));
          cpuOfReadings(session, reader, size);
          figures.at(size).add(side, cpuOfReadings(session, reader, size) / READINGS);
        });
      }
      client.pods().inNamespace("default").withLabels(LABEL).withGracePeriod(0).delete();
    }
  }

  /** Of the whole process, so that compiling and collecting count. */
  private static double cpuOfReadings(Session session, Peer reader, int size)
      throws IOException, InterruptedException {
    long start = System.nanoTime();
    Peer.CpuMeter meter = reader.meterCpu();
    for (int i = 0; i < READINGS; i++) {
      reader.send("read");
      checkState(reader.await("read").number(0) == size, "a container was not read");
      session.pause(1000);
    }
    return meter.shareOfCore() * (System.nanoTime() - start);
  }

  private static List<Pod> run(KubernetesClient client, int from, int to) {
    List<Pod> created =
        IntStream.range(from, to).mapToObj(i -> client.resource(pod(i)).create()).toList();
    return created.stream()
        .map(pod -> client.resource(pod).waitUntilReady(5, TimeUnit.MINUTES))
        .toList();
  }

  private static Pod pod(int number) {
    ContainerBuilder sleeper =
        new ContainerBuilder().withImage("localhost/busybox:test").withImagePullPolicy("Never");
    return new PodBuilder()
        .withNewMetadata()
        .withNamespace("default")
        .withName("usage-" + number)
        .withLabels(LABEL)
        .endMetadata()
        .withNewSpec()
        .withHostNetwork(true)
        .withAutomountServiceAccountToken(false)
        .withContainers(
            IntStream.range(0, PER_POD).mapToObj(i -> sleeper.withName("c" + i).build()).toList())
        .endSpec()
        .build();
  }
}
