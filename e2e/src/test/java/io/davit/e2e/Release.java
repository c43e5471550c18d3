package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.nio.file.Path;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import tools.jackson.databind.JsonNode;

/** A DaemonSet from {@code deploy/}, installed as its users install it. */
final class Release implements AutoCloseable {
  static final Path DEPLOY = Path.of("../deploy").toAbsolutePath().normalize();
  static final String NAMESPACE = "--namespace=kube-system";

  private final RealNode node;
  private final String name;
  private final Runnable uninstall;

  private Release(RealNode node, String name, Runnable uninstall) {
    this.node = node;
    this.name = name;
    this.uninstall = uninstall;
  }

  /** Applies a plain manifest, unchanged. */
  static Release manifest(RealNode node, String manifest) {
    String file = DEPLOY.resolve(manifest + ".yaml").toString();
    node.kubectl("apply", "--validate=strict", "-f", file);
    return new Release(node, "davit-" + manifest, () -> node.kubectl("delete", "-f", file));
  }

  /** Installs the chart with the examples' image and these values, in YAML. */
  static Release chart(RealNode node, String name, String values) {
    node.start(helm(node, "install", name, values)).awaitSuccess();
    return new Release(node, name, () -> node.run(helm(node), "uninstall", NAMESPACE, name));
  }

  static Launch helm(RealNode node, String command, String name, String values) {
    return Launch.of(
        helm(node),
        command,
        NAMESPACE,
        name,
        DEPLOY.resolve("chart").toString(),
        "--set=image=" + ExampleImage.NAME,
        "--values=" + node.write("values", values));
  }

  private static String helm(RealNode node) {
    return tool(node, "helm");
  }

  static String tool(RealNode node, String program) {
    return node.run("node/install", "tools").strip() + "/" + program;
  }

  /** Waits for one pod, of the latest template, whose own probes pass. */
  Release awaitReady() {
    await()
        .failFast(this::assertNeverRestarted)
        .untilAsserted(() -> {
          JsonNode set = node.api("/apis/apps/v1/namespaces/kube-system/daemonsets/" + name);
          assertThat(pods()).as("the pods of %s", set).hasSize(1);
          assertThat(pod().at("/metadata/labels/pod-template-generation"))
              .isEqualTo(set.at("/metadata/annotations/deprecated.daemonset.template.generation"));
          assertThat(status().path("ready").asBoolean(false)).as(this::describe).isTrue();
        });
    return this;
  }

  /** Replaces the pod by the DaemonSet's own strategy, and waits until the old one has gone. */
  void roll() {
    node.kubectl("rollout", "restart", NAMESPACE, "daemonset/" + name);
    awaitReady();
  }

  JsonNode pod() {
    return pods().getFirst();
  }

  String podName() {
    return pod().at("/metadata/name").asString();
  }

  /** The container's first process, as the node numbers it. */
  String pid() {
    String id = status().path("containerID").asString().replace("containerd://", "");
    return find(node.run("ctr", "-n", "k8s.io", "tasks", "list"), id + "\\s+(\\d+)");
  }

  /**
   * Checks that it ran throughout, on its class cache and epoll, with 30 % of its limit to spare.
   */
  void assertFits() {
    assertNeverRestarted();
    String proc = "/proc/" + pid();
    long peakMib =
        Long.parseLong(find(node.run("cat", proc + "/status"), "VmHWM:\\s+(\\d+)")) >> 10;
    System.out.printf("%s: peak %d MiB of %d%n", name, peakMib, limitMib());

    assertThat(peakMib).as("peak MiB of %s", name).isLessThanOrEqualTo(limitMib() * 7 / 10);
    assertThat(node.run("cat", proc + "/maps"))
        .contains("/opt/davit/lib/libio_grpc")
        .contains("app.aot");
    assertThat(find(node.run("cat", proc + "/mounts"), "(?m)^\\S+ / \\S+ (r[ow])")).isEqualTo("ro");
    assertThat(log())
        .doesNotContain(
            "RBAC",
            "AdmissionPolicy",
            "Read-only",
            "NoClassDefFound",
            "ERROR",
            "WARNING",
            "PlatformDependent");
  }

  /** Checks that a JVM in the pod takes its heap's bound from the pod's limit, not the node's. */
  void assertSeesItsMemoryLimit() {
    String flags =
        node.kubectl(
            "exec",
            NAMESPACE,
            podName(),
            "--",
            "bin/java",
            "-XX:MaxRAMPercentage=50",
            "-XX:MinRAMPercentage=50",
            "-XX:+PrintCommandLineFlags",
            "-version");
    assertThat(Long.parseLong(find(flags, "MaxHeapSize=(\\d+)")) >> 20).isEqualTo(limitMib() / 2);
  }

  private long limitMib() {
    String limit = pod().at("/spec/containers/0/resources/limits/memory").asString();
    return Long.parseLong(find(limit, "(\\d+)Mi"));
  }

  private void assertNeverRestarted() {
    for (JsonNode pod : pods()) {
      assertThat(pod.at("/status/containerStatuses/0/restartCount").asInt(0))
          .as(() -> pod.path("status") + "\n" + log())
          .isZero();
    }
  }

  private List<JsonNode> pods() {
    return node.api(
            "/api/v1/namespaces/kube-system/pods?labelSelector=app.kubernetes.io/name%3D" + name)
        .path("items")
        .valueStream()
        .toList();
  }

  private JsonNode status() {
    return pod().at("/status/containerStatuses/0");
  }

  private String describe() {
    return name + ": " + pod().path("status") + "\n" + log();
  }

  String log() {
    return node.run("sh", "-c", "cat /var/log/pods/kube-system_$0-*/main/* || true", name);
  }

  @Override
  public void close() {
    System.out.println(log());
    uninstall.run();
    // The node runs no garbage collector.
    node.kubectl("delete", NAMESPACE, "pod", "--selector=app.kubernetes.io/name=" + name);
  }

  private static String find(String text, String regex) {
    Matcher found = Pattern.compile(regex).matcher(text);
    assertThat(found.find()).as("%s in %s", regex, text).isTrue();
    return found.group(1);
  }
}
