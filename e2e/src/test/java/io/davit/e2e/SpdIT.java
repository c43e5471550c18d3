package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.davit.kube.KubeClients;
import io.davit.spd.SpdFetcher;
import io.davit.spd.SpdLookup;
import io.fabric8.kubernetes.client.Config;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Service profiles on a real API server, under the RBAC rules that the manual gives. */
class SpdIT {
  @RegisterExtension static final RealNode node = new RealNode();

  private static final Duration TTL = Duration.ofSeconds(1);
  private static Path kubeconfig;

  @TempDir Path stateDir;

  @BeforeAll
  static void install() throws IOException {
    node.installKatalystCrds();
    node.apply(
        "{apiVersion: config.katalyst.kubewharf.io/v1alpha1, kind: CustomNodeConfig, metadata: {name: %s}}"
            .formatted(RealNode.NAME));
    String page = Files.readString(Path.of("../docs/service-profiles.md"));
    String role = page.substring(page.indexOf("```yaml") + 7);
    Map<?, ?> parsed =
        new KubernetesSerialization().unmarshal(role.substring(0, role.indexOf("```")), Map.class);
    JsonNode rules = JsonMapper.shared().valueToTree(parsed.get("rules"));
    kubeconfig =
        node.account(
            "profiles", rules.valueStream().map(JsonNode::toString).toArray(String[]::new));
  }

  /** Changes a profile and then the CNC, as Katalyst's controller does. */
  private static void publish(String name, String hash) {
    node.apply(
        """
        apiVersion: workload.katalyst.kubewharf.io/v1alpha1
        kind: ServiceProfileDescriptor
        metadata: {name: %s, annotations: {spd.katalyst.kubewharf.io/config.hash: %s}}
        spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
        """
            .formatted(name, hash));
    listInCnc(
        """
        {"configType": {"group": "", "version": "", "resource": ""},
         "configNamespace": "default", "configName": "%s", "hash": "%s"}
        """
            .formatted(name, hash));
  }

  private static void listInCnc(String entries) {
    String patch = "{\"status\": {\"serviceProfileConfigList\": [" + entries + "]}}";
    node.kubectl(
        "patch", "cnc", RealNode.NAME, "--subresource=status", "--type=merge", "-p", patch);
  }

  private static List<AuditEvent> gets(String name) {
    return node.audit().stream()
        .filter(event -> event.isByAccount("profiles") && event.name().equals(name))
        .toList();
  }

  private SpdFetcher fetcher(KubernetesClient client) {
    return SpdFetcher.builder()
        .client(client)
        .stateDir(stateDir)
        .cacheTtl(TTL)
        .lookupTimeout(Duration.ofMinutes(1))
        .build();
  }

  @Test
  void asksOnceForEachHashAndOncePerTtlForAMissingProfile() throws Exception {
    // Another test restarts the API server, which forbids everything for a moment.
    Instant began = Instant.now();
    publish("web", "h1");
    ExecutorService threads = Executors.newFixedThreadPool(16);
    try (KubernetesClient client = KubeClients.create(Config.fromKubeconfig(kubeconfig.toFile()));
        SpdFetcher fetcher = fetcher(client)) {
      fetcher.start();
      await().until(() -> fetcher.cnc().isPresent());
      Callable<String> hash = () -> fetcher.lookup("default", "web").profile().orElseThrow().hash();
      Callable<Long> lookups =
          () ->
              IntStream.range(0, 6_250)
                  .filter(i -> fetcher.lookup("default", "web").status() == SpdLookup.Status.FOUND)
                  .count();

      long found = 0;
      for (Future<Long> result : threads.invokeAll(Collections.nCopies(16, lookups))) {
        found += result.get();
      }
      assertThat(found).isEqualTo(100_000);
      passTtls(fetcher, hash);
      assertThat(gets("web"))
          .singleElement()
          .satisfies(get -> assertThat(get.uri()).endsWith("?resourceVersion=0"));

      publish("web", "h2");
      await().until(hash, "h2"::equals);
      passTtls(fetcher, hash);
      assertThat(gets("web")).hasSize(2);
      assertThat(fetcher.health().problems()).isEmpty();
    } finally {
      threads.shutdown();
    }

    List<AuditEvent> missing = gets("missing");
    for (int i = 1; i < missing.size(); i++) {
      assertThat(missing.get(i).received()).isAfter(missing.get(i - 1).received().plus(TTL));
    }
    assertThat(node.audit())
        .filteredOn(event -> event.isByAccount("profiles") && event.received().isAfter(began))
        .noneMatch(event -> event.code() == 403);
  }

  /** Keeps looking up until a missing profile has been asked for four more times. */
  private static void passTtls(SpdFetcher fetcher, Callable<String> lookup) {
    int before = gets("missing").size();
    await()
        .until(() -> {
          lookup.call();
          for (int i = 0; i < 1_000; i++) {
            assertThat(fetcher.lookup("default", "missing").profile()).isEmpty();
          }
          return gets("missing").size() >= before + 4;
        });
  }

  @Test
  void aKilledFetcherServesItsProfileWithTheApiServerStoppedAndThenCatchesUp() {
    Launch spd =
        Launch.example(
                "spd", "default/db", "--ttl-seconds", "1", "--state-dir", stateDir.toString())
            .kubeconfig(kubeconfig);
    Program first = node.start(spd).awaitOutput("not found");
    publish("db", "hash-1");
    await().until(() -> first.stdout().equals("not found\nhash-1\n") && checkpoints() == 1);

    first.kill();
    node.nodectl("stop", "apiserver");
    Program second = node.start(spd).awaitOutput("cannot connect to the API server");
    await().until(second::stdout, "hash-1\n"::equals);

    node.nodectl("start", "apiserver");
    await().untilAsserted(() -> publish("db", "hash-2"));
    await().until(second::stdout, "hash-1\nhash-2\n"::equals);
    node.kubectl("delete", "spd", "db");
    listInCnc("");
    await().until(() -> second.stdout().endsWith("hash-2\nnot found\n") && checkpoints() == 0);
    assertThat(second.terminate()).isIn(0, 143);
  }

  private int checkpoints() {
    return stateDir.toFile().list((dir, name) -> name.endsWith(".ckpt")).length;
  }

  @Test
  void withoutRightsItNamesThem() {
    Program spd =
        node.start(
            Launch.example("spd", "default/web", "--state-dir", stateDir.toString())
                .kubeconfig(node.account("nobody")));

    spd.awaitOutput("permission \"get\" on \"serviceprofiledescriptors\"");
    spd.awaitOutput("permission \"list\" on \"customnodeconfigs\"");
    assertThat(spd.stdout()).isEmpty();
  }
}
