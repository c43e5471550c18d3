package io.davit.kube;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.davit.testkit.FakeApiServer;
import io.fabric8.kubernetes.client.Config;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Kubeconfig files and proxy settings that work with kubectl. */
class KubeconfigTest extends KubeconfigRig {
  @AutoClose private final FakeApiServer server = FakeApiServer.start();
  @AutoClose private final FakeApiServer proxy = FakeApiServer.start();

  @ParameterizedTest
  @ValueSource(strings = {"# nothing yet\n", "", "---\n# a\n", "\ufeff# a\r\n"})
  void aFileWithoutSettingsInTheListIsPassedOver(String text) throws Exception {
    server.requireToken("t");
    Path real = kubeconfig(server.url(), "", "token: t");
    Path empty = Files.writeString(dir.resolve("empty"), text);
    System.setProperty(Config.KUBERNETES_KUBECONFIG_FILE, empty + "::/absent:" + real);

    try (KubernetesClient client = KubeClients.create()) {
      assertThat(ask(client)).startsWith("200");
    }
  }

  @Test
  void followsANewTokenButNotThatOfAnotherServer() throws Exception {
    kubeconfig(server.url(), "", "token: first");
    try (KubernetesClient client = KubeClients.create()) {
      server.requireToken("second");
      kubeconfig(server.url(), "", "token: second");
      assertThat(ask(client)).startsWith("200");

      kubeconfig(proxy.url(), "", "token: for-the-other");
      assertThat(ask(client)).startsWith("200");
    }
  }

  private void helper(String script) throws IOException {
    kubeconfig(
        server.url(),
        "",
        "exec: {apiVersion: client.authentication.k8s.io/v1, command: sh, args: [-c, '%s'], env: [{name: DIR, value: '%s'}]}"
            .formatted(script.replace("'", "''"), dir));
  }

  @Test
  void aHelperMayHaveShellLikeArgumentsAndLogAndRunsOnlyWhenItsTokenIsRefused() throws Exception {
    helper(
        "echo asking >&2; echo \"$KUBERNETES_EXEC_INFO\" >> \"$DIR/runs\"; printf '{\"status\": {\"token\": \"%s\"}}' $(cat \"$DIR/token\")");
    Files.writeString(dir.resolve("token"), "first");
    server.requireToken("first");
    try (KubernetesClient client = KubeClients.create()) {
      assertThat(ask(client)).startsWith("200");
      assertThat(ask(client)).startsWith("200");

      Files.writeString(dir.resolve("token"), "second");
      server.requireToken("second");
      assertThat(ask(client)).startsWith("200");
    }
    assertThat(Files.readAllLines(dir.resolve("runs")))
        .hasSize(2)
        .allMatch(info -> info.contains("\"interactive\":false"));
  }

  @Test
  void aHelperRunsAgainOnceItsTokenHasExpired() throws Exception {
    helper(
        "printf '{\"status\": {\"token\": \"t%s\", \"expirationTimestamp\": \"2020-01-01T00:00:00Z\"}}' $$; echo >> \"$DIR/runs\"");
    try (KubernetesClient client = KubeClients.create()) {
      ask(client);
      ask(client);
    }
    assertThat(Files.readAllLines(dir.resolve("runs"))).hasSize(2);
  }

  @Test
  void aHelperThatFailsIsNamedAndNoRequestGoesOutWithoutIt() throws Exception {
    helper("exit 3");
    try (KubernetesClient client = KubeClients.create()) {
      assertThatThrownBy(() -> ask(client))
          .hasMessageContaining("the credential helper \"sh\" failed: it ended with exit code 3");
    }
    assertThat(server.requests()).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(strings = {"*", "*.svc,127.0.0.1", "example.com, 127.0.0.0/8", ",,a_b, 127.0.0.1 "})
  void anExemptServerIsReachedDirectly(String noProxy) throws Exception {
    assertThat(viaProxy(proxy.url(), noProxy)).isFalse();
  }

  @ParameterizedTest
  @ValueSource(strings = {"*.svc", "a.example, b.example", "10.0.0.0/8,127.0.0.1:1", ""})
  void anyOtherServerIsReachedThroughTheProxy(String noProxy) throws Exception {
    assertThat(viaProxy(proxy.url().replace("http://", ""), noProxy)).isTrue();
  }

  private boolean viaProxy(String address, String noProxy) throws Exception {
    Config config = Config.empty();
    config.setMasterUrl(server.url());
    config.setHttpProxy(address);
    config.setNoProxy(noProxy.split(","));
    try (KubernetesClient client = KubeClients.create(config)) {
      assertThat(ask(client)).startsWith("200");
    }
    return !proxy.requests().isEmpty();
  }

  @Test
  void aProxyNeedsNoPortAndABadOneIsNamedWithoutItsPassword() {
    Config config = Config.empty();
    config.setMasterUrl(server.url());
    config.setHttpProxy("http://localhost");
    KubeClients.create(config).close();

    config.setHttpProxy("socks5://me:secret@localhost");
    assertThatThrownBy(() -> KubeClients.create(config))
        .hasMessage("the proxy socks5://localhost must be like http://proxy:3128");
  }

  @Test
  void loopbackGoesThroughTheKubeconfigsProxyButNotThroughTheEnvironments() throws Exception {
    System.setProperty(Config.KUBERNETES_HTTP_PROXY, proxy.url());
    kubeconfig(server.url(), "", "");
    try (KubernetesClient client = KubeClients.create()) {
      ask(client);
    }
    assertThat(proxy.requests()).isEmpty();

    System.setProperty(Config.KUBERNETES_NO_PROXY, "*");
    kubeconfig(server.url(), "proxy-url: '" + proxy.url() + "'", "");
    try (KubernetesClient client = KubeClients.create()) {
      ask(client);
    }
    assertThat(proxy.requests()).hasSize(1);
  }
}
