package io.davit.kube;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.net.httpserver.HttpsConfigurator;
import com.sun.net.httpserver.HttpsExchange;
import com.sun.net.httpserver.HttpsParameters;
import com.sun.net.httpserver.HttpsServer;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.util.Base64;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.TrustManagerFactory;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A server with the key "first", which answers with the name in the client's certificate. */
class CertificateTest extends KubeconfigRig {
  private static final char[] PASSWORD = "secret".toCharArray();
  private static KeyStore first;
  private static KeyStore second;
  private HttpsServer server;
  private String url;

  @BeforeAll
  static void makeKeys(@TempDir Path keys) throws Exception {
    first = selfSigned(keys, "first", "EC");
    second = selfSigned(keys, "second", "RSA");
  }

  private static KeyStore selfSigned(Path keys, String name, String algorithm) throws Exception {
    String command =
        "%s/bin/keytool\n-genkeypair\n-alias\nkey\n-keyalg\n%s\n-dname\nCN=%s\n-ext\nsan=ip:127.0.0.1\n-storepass\nsecret\n-keystore\n%s"
            .formatted(System.getProperty("java.home"), algorithm, name, keys.resolve(name));
    assertThat(new ProcessBuilder(command.lines().toList()).start().waitFor()).isZero();
    return KeyStore.getInstance(keys.resolve(name).toFile(), PASSWORD);
  }

  @BeforeEach
  void serve() throws Exception {
    KeyStore clients = KeyStore.getInstance("PKCS12");
    clients.load(null);
    clients.setCertificateEntry("first", first.getCertificate("key"));
    clients.setCertificateEntry("second", second.getCertificate("key"));
    TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
    trust.init(clients);
    KeyManagerFactory keys = KeyManagerFactory.getInstance("SunX509");
    keys.init(first, PASSWORD);
    SSLContext context = SSLContext.getInstance("TLS");
    context.init(keys.getKeyManagers(), trust.getTrustManagers(), null);

    server = HttpsServer.create(new InetSocketAddress(InetAddress.ofLiteral("127.0.0.1"), 0), 0);
    server.setHttpsConfigurator(
        new HttpsConfigurator(context) {
          @Override
          public void configure(HttpsParameters parameters) {
            SSLParameters mutual = context.getDefaultSSLParameters();
            mutual.setNeedClientAuth(true);
            parameters.setSSLParameters(mutual);
          }
        });
    server.createContext(
        "/",
        exchange -> {
          byte[] name =
              ((HttpsExchange) exchange)
                  .getSSLSession()
                  .getPeerPrincipal()
                  .getName()
                  .getBytes(UTF_8);
          exchange.sendResponseHeaders(200, name.length);
          exchange.getResponseBody().write(name);
          exchange.close();
        });
    server.start();
    url = "https://127.0.0.1:" + server.getAddress().getPort();
    Files.writeString(dir.resolve("ca"), certificate(first));
  }

  @AfterEach
  void stop() {
    server.stop(0);
  }

  private static String certificate(KeyStore store) throws Exception {
    return pem("CERTIFICATE", store.getCertificate("key").getEncoded());
  }

  private static String key(KeyStore store) throws Exception {
    return pem("PRIVATE KEY", store.getKey("key", PASSWORD).getEncoded());
  }

  private static String pem(String label, byte[] der) {
    return "-----BEGIN %1$s-----\n%2$s\n-----END %1$s-----\n"
        .formatted(label, Base64.getMimeEncoder().encodeToString(der));
  }

  private KubernetesClient clientWithOneFile(String pem) throws Exception {
    Files.writeString(dir.resolve("me"), pem);
    kubeconfig(url, "certificate-authority: ca", "client-certificate: me, client-key: me");
    return KubeClients.create();
  }

  @Test
  void certificateAndKeyMayShareAFileAndRotateWhileAConnectionIsOpen() throws Exception {
    try (KubernetesClient client = clientWithOneFile(certificate(first) + key(first))) {
      assertThat(ask(client)).isEqualTo("200 CN=first");

      Files.writeString(dir.resolve("me"), key(second));
      assertThat(ask(client)).isEqualTo("200 CN=first");

      Files.writeString(dir.resolve("me"), "a remark\n" + key(second) + certificate(second));
      assertThat(ask(client)).isEqualTo("200 CN=second");
    }
  }

  @Test
  void aRotatedAuthorityIsTrusted() throws Exception {
    Files.writeString(dir.resolve("ca"), certificate(second));
    try (KubernetesClient client = clientWithOneFile(certificate(first) + key(first))) {
      assertThatThrownBy(() -> ask(client)).hasMessageContaining("SSLHandshakeException");

      Files.writeString(dir.resolve("ca"), certificate(second) + certificate(first));

      assertThat(ask(client)).isEqualTo("200 CN=first");
    }
  }

  @Test
  void aCertificateInsideTheKubeconfigRotatesToo() throws Exception {
    embed(first);
    try (KubernetesClient client = KubeClients.create()) {
      assertThat(ask(client)).isEqualTo("200 CN=first");
      embed(second);
      assertThat(ask(client)).isEqualTo("200 CN=second");
    }
  }

  private void embed(KeyStore store) throws Exception {
    Base64.Encoder wrapped = Base64.getMimeEncoder(64, new byte[] {' '});
    kubeconfig(
        url,
        "certificate-authority: ca",
        "client-certificate-data: '%s', client-key-data: '%s'"
            .formatted(
                wrapped.encodeToString(certificate(store).getBytes(UTF_8)),
                wrapped.encodeToString(key(store).getBytes(UTF_8))));
  }

  @Test
  void aFileWithoutAKeyIsRefusedInPlainWords() {
    assertThatThrownBy(() -> clientWithOneFile(certificate(first)))
        .hasMessage("cannot use the client certificate and its key: there is no key in PEM form");
  }
}
