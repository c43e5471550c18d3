package io.davit.kube.internal.client;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Strings;
import io.davit.core.internal.text.Errors;
import io.fabric8.kubernetes.client.Config;
import io.fabric8.kubernetes.client.internal.CertUtils;
import io.fabric8.kubernetes.client.internal.SSLUtils;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import javax.net.ssl.KeyManager;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManager;
import javax.net.ssl.TrustManagerFactory;
import org.jspecify.annotations.Nullable;

/** The PEM texts that a connection is secured with, as they were when read. Each may be empty. */
record Tls(String authority, String certificate, String key) {
  private static final Pattern CERTIFICATE = block("CERTIFICATE");
  private static final Pattern PRIVATE_KEY = block("[A-Z ]*PRIVATE KEY");

  private static Pattern block(String label) {
    return Pattern.compile("-----BEGIN " + label + "-----[^-]+-----END " + label + "-----");
  }

  static Tls read(Config config) {
    return new Tls(
        text("certificate authority", config.getCaCertData(), config.getCaCertFile()),
        text("client certificate", config.getClientCertData(), config.getClientCertFile()),
        text("client key", config.getClientKeyData(), config.getClientKeyFile()));
  }

  private static String text(String what, @Nullable String data, @Nullable String file) {
    if (Strings.isNullOrEmpty(data) && Strings.isNullOrEmpty(file)) {
      return "";
    }
    try {
      String text =
          new String(
              CertUtils.getInputStreamFromDataOrFile(Strings.emptyToNull(data), file)
                  .readAllBytes(),
              UTF_8);
      if (text.isBlank()) {
        throw new IOException(file + " is empty");
      }
      return text;
    } catch (IOException e) {
      throw new UncheckedIOException("cannot read the " + what + ": " + Errors.describe(e), e);
    }
  }

  Tls withIdentity(String otherCertificate, String otherKey) {
    return new Tls(authority, otherCertificate, otherKey);
  }

  /** The config gives what does not rotate, such as passphrases. */
  SSLContext context(Config config) {
    String part = "the certificate authority";
    try {
      TrustManager[] trust = trust(config);
      part = "the client certificate and its key";
      return SSLUtils.sslContext(identity(config), trust);
    } catch (IOException | GeneralSecurityException | IllegalArgumentException e) {
      throw new IllegalStateException("cannot use " + part + ": " + Errors.describe(e), e);
    }
  }

  /** As with kubectl, a cluster's own authority is the only one that is trusted. */
  private TrustManager[] trust(Config config) throws IOException, GeneralSecurityException {
    if (authority.isEmpty() || config.isTrustCerts() || config.getTrustStoreFile() != null) {
      return SSLUtils.trustManagers(
          authority,
          null,
          config.isTrustCerts(),
          config.getTrustStoreFile(),
          config.getTrustStorePassphrase());
    }
    KeyStore store = KeyStore.getInstance(KeyStore.getDefaultType());
    store.load(null);
    for (Certificate each : certificates(authority)) {
      store.setCertificateEntry("authority-" + store.size(), each);
    }
    TrustManagerFactory factory =
        TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
    factory.init(store);
    return factory.getTrustManagers();
  }

  /** Fabric8 takes whatever comes first in a file, so each part is picked out for it. */
  private KeyManager @Nullable [] identity(Config config)
      throws IOException, GeneralSecurityException {
    if (certificate.isEmpty() || key.isEmpty()) {
      return null;
    }
    return SSLUtils.keyManagers(
        pick(CERTIFICATE, certificate),
        null,
        pick(PRIVATE_KEY, key),
        null,
        certificates(certificate).getFirst().getPublicKey().getAlgorithm(),
        config.getClientKeyPassphrase(),
        config.getKeyStoreFile(),
        config.getKeyStorePassphrase());
  }

  private static List<Certificate> certificates(String pem) throws CertificateException {
    InputStream blocks = new ByteArrayInputStream(pick(CERTIFICATE, pem).getBytes(UTF_8));
    return List.copyOf(CertificateFactory.getInstance("X.509").generateCertificates(blocks));
  }

  private static String pick(Pattern kind, String pem) {
    String blocks =
        kind.matcher(pem).results().map(MatchResult::group).collect(Collectors.joining("\n"));
    if (blocks.isEmpty()) {
      throw new IllegalArgumentException(
          "there is no " + (kind.equals(CERTIFICATE) ? "certificate" : "key") + " in PEM form");
    }
    return blocks + "\n";
  }

  /** Without the key. */
  @Override
  public String toString() {
    return "TLS settings";
  }
}
