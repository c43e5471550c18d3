package io.davit.kube.internal.client;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.MINUTES;

import com.google.common.base.Strings;
import com.google.common.reflect.Reflection;
import com.google.common.util.concurrent.ThreadFactoryBuilder;
import io.fabric8.kubernetes.client.Config;
import io.fabric8.kubernetes.client.http.HttpClient;
import io.fabric8.kubernetes.client.jdkhttp.JdkHttpClientFactory;
import io.fabric8.kubernetes.client.jdkhttp.JdkHttpClientImpl;
import io.fabric8.kubernetes.client.utils.HttpClientUtils;
import io.fabric8.kubernetes.client.utils.TokenRefreshInterceptor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import org.jspecify.annotations.Nullable;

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

  private final Config config;
  private volatile @Nullable RenewingHttpClient client;

  /** For a client with these settings, and no other. */
  public HttpClients(Config config) {
    this.config = config;
    pool.allowCoreThreadTimeOut(true);
  }

  /** Fabric8's own set-up would read the certificates once, and misread {@code NO_PROXY}. */
  @Override
  public HttpClient.Builder newBuilder(Config unused) {
    // The JDK never pings an HTTP/2 connection, so every retry would go down the same dead one.
    // With HTTP/1.1, giving up on a request also closes its connection.
    HttpClient.Factory self = this;
    HttpClient.Builder builder = self.newBuilder().preferHttp11().followAllRedirects();
    builder.tag(config.getRequestConfig());
    builder.connectTimeout(config.getConnectionTimeout(), MILLISECONDS);
    builder.tlsVersions(config.getTlsVersions()).tlsServerName(config.getTlsServerName());
    Proxies.configure(config, builder);
    HttpClientUtils.createApplicableInterceptors(config, this)
        .forEach(builder::addOrReplaceInterceptor);

    // With no token to find, fabric8 would parse the kubeconfig again for every request.
    boolean certificateOnly =
        (config.getClientCertData() != null || config.getClientCertFile() != null)
            && Strings.isNullOrEmpty(config.getAutoOAuthToken())
            && config.getOauthToken() == null
            && config.getOauthTokenProvider() == null
            && config.getAuthProvider() == null
            && config.getUsername() == null;
    return builder.addOrReplaceInterceptor(
        TokenRefreshInterceptor.NAME, certificateOnly ? null : new StrippedTokens(config));
  }

  /** A builder that passes every setting on, and builds a client that renews itself. */
  @Override
  protected java.net.http.HttpClient.Builder createNewHttpClientBuilder() {
    java.net.http.HttpClient.Builder jdk = java.net.http.HttpClient.newBuilder().executor(pool);
    return Reflection.newProxy(
        java.net.http.HttpClient.Builder.class,
        (proxy, method, args) -> {
          if (method.getName().equals("build")) {
            client = new RenewingHttpClient(jdk, config);
            return client;
          }
          method.invoke(jdk, args);
          return proxy;
        });
  }

  /** The client needs the pool to finish closing, so its threads leave only when they are idle. */
  @Override
  protected void closeHttpClient(JdkHttpClientImpl unused) {
    if (client != null) {
      client.shutdownNow();
    }
    pool.setKeepAliveTime(1, MILLISECONDS);
  }
}
