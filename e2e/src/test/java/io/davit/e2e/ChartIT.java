package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** What the chart renders, as the API server reads it. */
class ChartIT {
  @RegisterExtension static final RealNode node = new RealNode();

  @ParameterizedTest
  @ValueSource(strings = {"device", "dra", "nri", "reporter", "eviction", "qrm", "agent"})
  void eachKindMayUseTheNodesSocketsUnderSeLinuxAndKeepsItsOwnCgroupsAndLoopback(String kind) {
    JsonNode pod = podOf("{kind: %s, dra: {drivers: [a.example.com]}}".formatted(kind));

    assertThat(pod.at("/containers/0/securityContext/seLinuxOptions/type").asString())
        .isEqualTo("spc_t");
    assertThat(pod.findValuesAsString("mountPath"))
        .contains("/host/sys/fs/cgroup")
        .doesNotContain("/sys/fs/cgroup");
    assertThat(pod.has("hostNetwork")).isFalse();
    assertThat(pod.has("serviceAccountName")).isEqualTo(List.of("dra", "agent").contains(kind));
  }

  @Test
  void anotherKubeletRootMovesAllButTheDevicePluginDirectory() {
    JsonNode device = podOf("{kind: device, kubeletRoot: '/data/my kubelet/'}");
    JsonNode dra = podOf("{kind: dra, dra: {drivers: [a.b]}, kubeletRoot: /data/kubelet}");

    assertThat(device.path("volumes").findValuesAsString("path"))
        .contains("/var/lib/kubelet/device-plugins", "/data/my kubelet/pod-resources");
    assertThat(device.findValuesAsString("mountPath")).contains("/var/lib/kubelet/pod-resources");
    assertThat(dra.path("volumes").findValuesAsString("path"))
        .contains("/data/kubelet/plugins_registry");
  }

  @Test
  void valuesAddToWhatTheKindNeeds() {
    JsonNode pod =
        podOf(
            """
            kind: eviction
            args: ["--name=a: b", "{{ c }}"]
            resources: {limits: {memory: 1Gi}}
            rules: [{apiGroups: [""], resources: [pods], verbs: [list, watch]}]
            """);

    assertThat(pod.at("/containers/0/args").valueStream().map(JsonNode::asString))
        .containsExactly("--name=a: b", "{{ c }}");
    assertThat(pod.at("/containers/0/resources").findValuesAsString("memory"))
        .hasSize(2)
        .contains("1Gi");
    assertThat(pod.path("serviceAccountName").asString()).isEqualTo("tried");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "{} | /kind",
        "{kind: gpu} | /kind",
        "{kind: dra} | /dra/drivers",
        "{kind: device, kubeletroot: /data} | kubeletroot",
        "{kind: device, kubeletRoot: data} | /kubeletRoot",
        "{kind: agent, agent: {qrm: 'yes'}} | /agent/qrm"
      })
  void aWrongValueIsRefusedByName(String values, String name) {
    Program helm = node.start(Release.helm(node, "template", "tried", values));

    assertThat(helm.awaitExit()).isOne();
    assertThat(helm.stderr()).contains("schema", name);
  }

  @Test
  void theAlertsWatchTheJobOfTheReleasesPodMonitor() {
    assertThat(render("{kind: nri, monitoring: {podMonitor: true, alerts: true}}"))
        .contains("kind: PodMonitor", "kind: PrometheusRule", "up{job=\"kube-system/tried\"}")
        .contains("{{ $labels.pod }}")
        .doesNotContain("job=\"davit\"");
  }

  @Test
  void theAlertsFireAsMeantOnMetricsThatExist() throws IOException {
    node.run(
        Release.tool(node, "promtool"), "test", "rules", "src/test/resources/alerts-test.yaml");

    String literals = node.run("sh", "-c", "grep -rhoE '\"[a-z_]+\"' ../*/src/main/java");
    assertThat(
            Pattern.compile("(\\w+?)(_total)?\\{job=|(\\w+_devices)")
                .matcher(Files.readString(Release.DEPLOY.resolve("chart/alerts.yaml")))
                .results()
                .map(found -> found.group(found.group(1) == null ? 3 : 1))
                .filter(metric -> !metric.equals("up")))
        .isNotEmpty()
        .allMatch(metric -> literals.contains('"' + metric + '"'), "is named in the code");
  }

  private static String render(String values) {
    return node.start(Release.helm(node, "template", "tried", values)).awaitSuccess();
  }

  private static JsonNode podOf(String values) {
    String file = node.write("rendered", render(values)).toString();
    String objects = node.kubectl("apply", "--dry-run=server", "-o", "json", "-f", file);
    return JsonMapper.shared().readTree(objects).findValue("template").path("spec");
  }
}
