package io.davit.e2e;

import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import javax.net.ssl.HttpsURLConnection;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLSocketFactory;
import javax.net.ssl.TrustManagerFactory;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Reads from the node's API server. Polling with kubectl would take the CPUs from the node. */
final class ApiReader {
  private final SSLSocketFactory sockets;
  private final String token;

  ApiReader(Path nodeDir) throws IOException, GeneralSecurityException {
    KeyStore authorities = KeyStore.getInstance(KeyStore.getDefaultType());
    authorities.load(null, null);
    try (InputStream pem = Files.newInputStream(nodeDir.resolve("certs/apiserver.crt"))) {
      authorities.setCertificateEntry(
          "server", CertificateFactory.getInstance("X.509").generateCertificate(pem));
    }
    TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
    trust.init(authorities);
    SSLContext tls = SSLContext.getInstance("TLS");
    tls.init(null, trust.getTrustManagers(), null);
    sockets = tls.getSocketFactory();
    token = Files.readString(nodeDir.resolve("admin.token")).strip();
  }

  /** Throws {@link AssertionError} on failure, so {@code untilAsserted} tries again. */
  JsonNode get(String path) {
    try {
      var request =
          (HttpsURLConnection) URI.create(RealNode.API_SERVER + path).toURL().openConnection();
      request.setSSLSocketFactory(sockets);
      request.setRequestProperty("Authorization", "Bearer " + token);
      request.setRequestProperty("Accept", "application/json");
      request.setReadTimeout(60_000);
      try (InputStream body = request.getInputStream()) {
        return JsonMapper.shared().readTree(body.readAllBytes());
      }
    } catch (IOException e) {
      throw new AssertionError("cannot get " + path, e);
    }
  }
}
