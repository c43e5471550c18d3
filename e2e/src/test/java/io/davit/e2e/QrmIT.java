package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.davit.skeleton.CpuSet;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;

/** The example agent and the cpu-pinning plugin, as two processes, on real containers. */
class QrmIT {
  @RegisterExtension static final RealNode node = new RealNode();

  private static final String ALLOWED_CPUS = "grep Cpus_allowed_list /proc/1/status";

  /** Prints for how many milliseconds, in steps of ten, it ran on more than one CPU. */
  private static final String STOPWATCH =
      """
      now() { read up _ </proc/uptime; echo ${up%.*}${up#*.}0; }
      start=$(now)
      while grep -q 'Cpus_allowed_list:.*[-,]' /proc/1/status; do busybox usleep 5000; done
      echo $(( $(now) - start ))
      exec sleep 86400
      """;

  @TempDir Path dir;

  @Test
  void aContainerKeepsItsOwnCpuThroughKillsAndFreesItWhenDeleted() {
    Program agent = agent();
    Program plugin = plugin();
    node.runPod(TestPod.named("shared").request("cpu", "100m"));
    CpuSet all = cpus("shared");
    node.runPod(
        TestPod.named("first")
            .limit("cpu", 1)
            .command("sh", "-c", "trap exit TERM; sleep 86400 & wait"));
    CpuSet own = await().until(() -> cpus("first"), cpus -> cpus.size() == 1);
    awaitCpus("shared", all.minus(own));

    plugin.kill();
    agent.kill();
    assertThat(cpus("first")).isEqualTo(own);

    // With both away the container restarts unpinned. The agent's checkpoint alone pins it again.
    // The end of PID 1 may take the shell with it, so the exit code says nothing.
    node.start(Launch.of("kubectl", "exec", "first", "--", "sh", "-c", "kill 1")).awaitExit();
    awaitCpus("first", all);
    agent = agent();
    awaitCpus("first", own);

    // The plugin still knows that the CPU is taken, so a new container is kept off it.
    plugin();
    agent.awaitOutput("registered ResourcePlugin cpu");
    node.runPod(TestPod.named("late").request("cpu", "100m"));
    awaitCpus("late", all.minus(own));
    assertThat(cpus("first")).isEqualTo(own);

    node.deletePod("first");
    awaitCpus("shared", all);
    node.runPod(TestPod.named("next").limit("cpu", 1));
    awaitCpus("next", own);
  }

  /** Prints the times and asserts none. {@code -Ddavit.qrm.starts=N} takes more samples. */
  @Test
  void aNewContainerIsPinnedSoonAfterItStarts() {
    plugin();
    agent().awaitOutput("registered ResourcePlugin cpu");
    List<String> millis = new ArrayList<>();
    for (int i = 0; i < Integer.getInteger("davit.qrm.starts", 2); i++) {
      String name = "timed-" + i;
      node.runPod(TestPod.named(name).limit("cpu", 1).command("sh", "-c", STOPWATCH));
      millis.add(await().until(() -> node.kubectl("logs", name).strip(), log -> !log.isEmpty()));
      assertThat(cpus(name).size()).isEqualTo(1);
      node.deletePod(name);
    }
    System.out.println("Milliseconds from container start to cpuset: " + millis);
  }

  private Program agent() {
    Path account =
        node.account("qrm", "{apiGroups: [''], resources: [pods], verbs: [list, watch]}");
    return node.start(
        Launch.example(
                "agent",
                "--qrm",
                "single-numa-node",
                "--state-dir",
                dir + "/agent",
                "--plugin-dir",
                dir + "/p")
            .kubeconfig(account));
  }

  private Program plugin() {
    return node.example("cpu-pinning", "--state-dir", dir + "/plugin", "--plugin-dir", dir + "/p");
  }

  private static void awaitCpus(String pod, CpuSet expected) {
    await().untilAsserted(() -> assertThat(cpus(pod)).as(pod).isEqualTo(expected));
  }

  private static CpuSet cpus(String pod) {
    String line = node.exec(pod, ALLOWED_CPUS);
    return CpuSet.parse(line.substring(line.indexOf(':') + 1));
  }
}
