package io.davit.kube.internal;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.Futures;
import io.davit.kube.internal.client.FoundConfig;
import io.davit.kube.internal.watch.Watch;
import io.fabric8.kubernetes.client.Config;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Properties;
import java.util.Set;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The client that an agent makes for itself, set up as in a pod but aimed at the fake. */
class OwnClientTest extends Rig {
  private final Properties properties = (Properties) System.getProperties().clone();
  private Path token;

  @BeforeEach
  void actAsInAPod(@TempDir Path dir) throws IOException {
    token = Files.writeString(dir.resolve("token"), "first\n");
    server.requireToken("first");
    System.setProperty(Config.KUBERNETES_AUTH_TRYKUBECONFIG_SYSTEM_PROPERTY, "false");
    System.setProperty(Config.KUBERNETES_MASTER_SYSTEM_PROPERTY, server.url());
    System.setProperty(
        Config.KUBERNETES_AUTH_SERVICEACCOUNT_TOKEN_FILE_SYSTEM_PROPERTY, token.toString());
  }

  @AfterEach
  void restoreProperties() {
    System.setProperties(properties);
  }

  @Test
  void watchesAndWritesResumeAfterTheTokenFileRotates() throws IOException {
    KubeApi own = KubeApi.of(runtime, null);
    Watch<String> watch = own.watch(WIDGETS, "", widget -> "", () -> {});
    await().until(() -> server.watches().size() == 1);

    server.requireToken("second");
    server.endWatches();
    advanceUntil(() -> watch.failure().filter(failure -> failure.code() == 401).isPresent());
    assertThat(failureOf(own.create(WIDGETS, widget("a", 1))).code()).isEqualTo(401);
    Files.writeString(token, "second\r\n");

    own.create(WIDGETS, widget("a", 1)).join();
    advanceUntil(() -> watch.items().containsKey("ns/a"));
  }

  @Test
  void followsAKubeconfigsTokenFile() throws IOException {
    String text = server.kubeconfig().replace("\"token\":\"first\"", "\"tokenFile\":\"token\"");
    useKubeconfig(text);
    KubeApi own = KubeApi.of(runtime, null);
    assertThat(own.list(WIDGETS, "", "").join()).isEmpty();

    server.requireToken("second");
    Files.writeString(token, "second\n");
    assertThat(own.list(WIDGETS, "", "").join()).isEmpty();

    Files.delete(token);
    assertThat(failureOf(own.list(WIDGETS, "", ""))).hasMessageContaining(token.toString());
  }

  /** This module's tests run in a JVM that is told it has 192 CPUs. */
  @Test
  void threadsAreBoundedUnderLoadAndLeaveAfterAHundredAgents() {
    Set<Thread> before = Thread.getAllStackTraces().keySet();
    server.put("widgets", widget("a", 1));
    try (ComponentRuntime agent = newEnv()) {
      KubeApi own = KubeApi.of(agent, null);
      Futures.all(IntStream.range(0, 50).mapToObj(i -> own.get(WIDGETS, "ns", "a")).toList())
          .join();
      assertThat(threadsSince(before))
          .filteredOn(name -> name.startsWith("davit-kube"))
          .hasSizeBetween(1, 2);
    }
    for (int i = 0; i < 100; i++) {
      try (ComponentRuntime agent = newEnv()) {
        NodePods pods = NodePods.of(agent, KubeApi.of(agent, null), "node-1");
        await().until(pods::isSynced);
      }
    }

    await().untilAsserted(() -> assertThat(threadsSince(before)).isEmpty());
  }

  private static List<String> threadsSince(Set<Thread> before) {
    return Thread.getAllStackTraces().keySet().stream()
        .filter(thread -> !before.contains(thread))
        .map(Thread::getName)
        .filter(name -> name.startsWith("davit-") || name.startsWith("HttpClient-"))
        .toList();
  }

  @Test
  void fabric8sGuessCountsAsNoApiServer() throws IOException {
    System.clearProperty(Config.KUBERNETES_MASTER_SYSTEM_PROPERTY);
    System.setProperty(Config.KUBERNETES_SERVICE_HOST_PROPERTY, "");
    System.setProperty(Config.KUBERNETES_AUTH_TRYSERVICEACCOUNT_SYSTEM_PROPERTY, "false");
    assertThat(FoundConfig.find()).isEmpty();
    useKubeconfig(server.kubeconfig());
    assertThat(FoundConfig.find()).isPresent();
  }

  @Test
  void aContextThatNamesNoKnownClusterCountsAsNoApiServer() throws IOException {
    String text = server.kubeconfig().replace("\"cluster\":\"fake\"", "\"cluster\":\"typo\"");

    System.clearProperty(Config.KUBERNETES_MASTER_SYSTEM_PROPERTY);
    useKubeconfig(text);

    assertThat(FoundConfig.find()).isEmpty();
  }

  @Test
  void aSyntaxErrorNamesTheKubeconfigAndTheLineButNotTheToken() throws IOException {
    useKubeconfig("users:\n- user:\n\ttoken: secret\n");

    assertThatThrownBy(FoundConfig::find)
        .hasMessageContainingAll(token.resolveSibling("kubeconfig").toString(), "line 3")
        .hasMessageNotContaining("secret")
        .hasNoCause();

    useKubeconfig("{\"kind\": \"Config\",}");
    assertThatThrownBy(FoundConfig::find).hasMessageContaining("Unexpected character ('}'");
  }

  private void useKubeconfig(String text) throws IOException {
    Path kubeconfig = Files.writeString(token.resolveSibling("kubeconfig"), text);
    System.setProperty(Config.KUBERNETES_AUTH_TRYKUBECONFIG_SYSTEM_PROPERTY, "true");
    System.setProperty(Config.KUBERNETES_KUBECONFIG_FILE, kubeconfig.toString());
  }
}
