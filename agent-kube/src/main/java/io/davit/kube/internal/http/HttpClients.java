package io.davit.kube.internal.http;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.MINUTES;

import com.google.common.base.Strings;
import com.google.common.base.Throwables;
import com.google.common.util.concurrent.ThreadFactoryBuilder;
import io.davit.core.internal.text.Errors;
import io.fabric8.kubernetes.api.model.NamedAuthInfo;
import io.fabric8.kubernetes.client.Config;
import io.fabric8.kubernetes.client.http.HttpClient;
import io.fabric8.kubernetes.client.internal.KubeConfigUtils;
import io.fabric8.kubernetes.client.jdkhttp.JdkHttpClientFactory;
import io.fabric8.kubernetes.client.jdkhttp.JdkHttpClientImpl;
import io.fabric8.kubernetes.client.utils.TokenRefreshInterceptor;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;

/** Sets up one fabric8 client on the JDK's HTTP client, with two threads on any machine. */
public final class HttpClients extends JdkHttpClientFactory {
  private static final int THREADS = 2;

  private final ThreadPoolExecutor pool =
      new ThreadPoolExecutor(
          THREADS,
          THREADS,
          2,
          MINUTES,
          new LinkedBlockingQueue<>(),
          new ThreadFactoryBuilder().setDaemon(true).setNameFormat("davit-kube-%d").build());

  public HttpClients() {
    pool.allowCoreThreadTimeOut(true);
  }

  /** Finds the API server as {@code kubectl} or a pod would; empty if neither would find one. */
  @SuppressWarnings("UnusedException")
  public static Optional<Config> findConfig() {
    try {
      Config config = Config.autoConfigure(null);
      followTokenFile(config);
      return named(config);
    } catch (RuntimeException e) {
      // A syntax error quotes its line, indented, and that may hold a token. So no cause either.
      String why =
          String.valueOf(Throwables.getRootCause(e).getMessage())
              .replaceAll("\n {4}.*", "")
              .replaceAll("\\s+", " ")
              .strip();
      throw new IllegalStateException(
          Errors.oneLine(
              "cannot read the kubeconfig " + Config.getKubeconfigFilenames() + ": " + why));
    }
  }

  /**
   * Fabric8 ignores a kubeconfig's {@code tokenFile}, which kubectl prefers to its {@code token}.
   */
  private static void followTokenFile(Config config) {
    File kubeconfig = config.getFileWithAuthInfo();
    if (kubeconfig == null) {
      return;
    }
    String user = config.getCurrentContext().getContext().getUser();
    for (NamedAuthInfo entry : KubeConfigUtils.parseConfig(kubeconfig).getUsers()) {
      if (entry.getName().equals(user)
          && entry.getUser() != null
          && !Strings.isNullOrEmpty(entry.getUser().getTokenFile())) {
        Path file = kubeconfig.toPath().resolveSibling(entry.getUser().getTokenFile());
        config.setOauthTokenProvider(() -> readToken(file));
      }
    }
  }

  private static String readToken(Path file) {
    try {
      return Files.readString(file);
    } catch (IOException e) {
      throw new UncheckedIOException("cannot read the token: " + Errors.describe(e), e);
    }
  }

  /**
   * Having found no server, fabric8 guesses an in-cluster name, and would send it any token that it
   * did find. Whoever means that name also says how to trust it.
   */
  public static Optional<Config> named(Config config) {
    boolean guessed =
        config.getMasterUrl().startsWith(Config.DEFAULT_MASTER_URL)
            && !config.isTrustCerts()
            && config.getCaCertData() == null
            && config.getCaCertFile() == null;
    return guessed ? Optional.empty() : Optional.of(config);
  }

  /** The error for a component that cannot work without an API server. */
  public static IllegalStateException notConfigured() {
    return new IllegalStateException(
        "no API server is configured: set KUBECONFIG, or run in a pod with a service account. A kubeconfig needs a current-context whose cluster has a server");
  }

  @Override
  public HttpClient.Builder newBuilder(Config config) {
    // The JDK never pings an HTTP/2 connection, so every retry would go down the same dead one.
    // With HTTP/1.1, giving up on a request also closes its connection.
    HttpClient.Builder builder = super.newBuilder(config).preferHttp11();
    // With no token to find, fabric8 would parse the kubeconfig again for every request.
    boolean certificateOnly =
        (config.getClientCertData() != null || config.getClientCertFile() != null)
            && Strings.isNullOrEmpty(config.getAutoOAuthToken())
            && config.getOauthToken() == null
            && config.getOauthTokenProvider() == null
            && config.getAuthProvider() == null
            && config.getUsername() == null;
    return builder.addOrReplaceInterceptor(
        TokenRefreshInterceptor.NAME, certificateOnly ? null : new StrippedTokens(config, this));
  }

  @Override
  protected java.net.http.HttpClient.Builder createNewHttpClientBuilder() {
    return InPlaceHttpClient.wrapping(java.net.http.HttpClient.newBuilder().executor(pool));
  }

  /**
   * JDK 17 cannot close a client, and needs the executor to finish closing connections. So the pool
   * stays usable, and its threads leave as soon as they are idle.
   */
  @Override
  protected void closeHttpClient(JdkHttpClientImpl client) {
    pool.setKeepAliveTime(1, MILLISECONDS);
  }
}
