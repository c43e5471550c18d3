package io.davit.e2e;

import io.davit.nri.Resources;
import io.davit.proto.nri.Container;
import io.davit.proto.nri.PodSandbox;
import io.davit.testkit.FakeRuntime;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.awaitility.Awaitility;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.io.TempDir;

/** Holds the fake runtime to the tests that containerd passes. */
class FakeRuntimeContractTest extends NriContract {
  @TempDir static Path dir;

  @AutoClose
  private final FakeRuntime runtime = FakeRuntime.start(dir).requestTimeout(Duration.ofSeconds(8));

  private final Map<String, PodSandbox> pods = new HashMap<>();
  private final Map<String, String> ids = new HashMap<>();

  @BeforeAll
  static void bePatient() {
    Awaitility.setDefaultTimeout(Duration.ofMinutes(1));
  }

  @Override
  Path socket() {
    return runtime.socket();
  }

  @Override
  String run(String pod) {
    pods.put(pod, runtime.runPod(pod, "default", pod));
    try {
      ids.put(pod, runtime.run(pods.get(pod), "main").getId());
      return "";
    } catch (FakeRuntime.Failure e) {
      return e.getMessage();
    }
  }

  @Override
  void resize(String pod, int millicpus) {
    runtime.updateContainer(
        ids.get(pod), Resources.empty().withCpuLimit(millicpus / 1e3).toProto());
  }

  @Override
  void delete(String pod) {
    runtime.removePod(pods.get(pod));
  }

  @Override
  void restartRuntime() {
    runtime.restart();
  }

  @Override
  List<String> env(String pod) {
    return container(pod).getEnvList();
  }

  @Override
  String cpus(String pod) {
    return container(pod).getLinux().getResources().getCpu().getCpus();
  }

  private Container container(String pod) {
    return runtime.container(ids.get(pod));
  }
}
