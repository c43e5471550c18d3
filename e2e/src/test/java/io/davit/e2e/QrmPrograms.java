package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.davit.skeleton.CpuSet;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** The example agent and the cpu-pinning plugin as two processes, and pods that show their CPUs. */
record QrmPrograms(RealNode node, Path dir) {
  /** Prints the CPUs of the shell that runs it. */
  static final String SHOW_CPUS = "grep Cpus_allowed_list /proc/self/status";

  /** Prints the CPUs on which the container starts, and ends on SIGTERM. */
  static final String[] SHOW_AND_STAY = {
    "sh", "-c", SHOW_CPUS + "; trap exit TERM; sleep 86400 & wait"
  };

  /** Starts the agent, and on a runtime with NRI waits until it is connected. */
  Program agent(String policy) {
    Path account =
        node.account(
            "qrm",
            "{apiGroups: [''], resources: [pods], verbs: [list, watch]}",
            "{apiGroups: [''], resources: [events], verbs: [create]}",
            """
            {apiGroups: [node.katalyst.kubewharf.io], verbs: [get, list, watch, create, patch],
             resources: [customnoderesources, customnoderesources/status]}\
            """);
    Program agent = node.start(launch("agent", "--qrm=" + policy).kubeconfig(account));
    return RealNode.is134() ? agent : agent.awaitOutput("davit-qrm is connected to");
  }

  Program plugin() {
    return node.start(launch("cpu-pinning"));
  }

  private Launch launch(String command, String... args) {
    List<String> all = new ArrayList<>(List.of(args));
    all.addAll(List.of("--state-dir=" + dir.resolve(command), "--plugin-dir=" + dir.resolve("p")));
    return Launch.example(command, all.toArray(String[]::new));
  }

  /** Runs a pod without requests, and returns the command that prints its CPUs in a host's view. */
  String runBystander(String name) {
    // The kubelet halves a doubled dollar sign.
    node.runPod(inHostView(TestPod.named(name)).command("sh", "-c", "echo $$$$; exec sleep 86400"));
    return "grep Cpus_allowed_list /proc/" + lines(name, "main", 1).getFirst() + "/status";
  }

  static TestPod inHostView(TestPod pod) {
    return pod.edit(json -> json.withObject("/spec").put("hostPID", true));
  }

  /** The sets that a container has printed, once there are this many. */
  List<CpuSet> printed(String pod, String container, int count) {
    return lines(pod, container, count).stream().map(QrmPrograms::parse).toList();
  }

  private List<String> lines(String pod, String container, int count) {
    return await()
        .until(() -> node.logs(pod, container).lines().toList(), lines -> lines.size() >= count);
  }

  CpuSet cpus(String pod) {
    return parse(node.exec(pod, "main", SHOW_CPUS));
  }

  void awaitCpus(String pod, CpuSet expected) {
    await().untilAsserted(() -> assertThat(cpus(pod)).as(pod).isEqualTo(expected));
  }

  private static CpuSet parse(String line) {
    return CpuSet.parse(line.substring(line.indexOf(':') + 1));
  }
}
