package io.davit.kube.internal.client;

import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.text.Errors;
import io.fabric8.kubernetes.client.Config;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.Authenticator;
import java.net.CookieHandler;
import java.net.ProxySelector;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandler;
import java.net.http.HttpResponse.PushPromiseHandler;
import java.net.http.WebSocket;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLParameters;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The JDK's client, made anew whenever the certificates have changed on disk. New keys inside the
 * old one would not do: its idle connections and TLS sessions would go on with the old certificate.
 */
final class RenewingHttpClient extends HttpClient {
  private static final Logger log = LoggerFactory.getLogger(RenewingHttpClient.class);

  private final HttpClient.Builder builder;
  private final Config config;
  private final FailureState renewal = new FailureState(log, "reading the certificates");
  private Tls tls;
  private volatile boolean closed;
  private volatile HttpClient jdk;

  RenewingHttpClient(HttpClient.Builder builder, Config config) {
    this.builder = builder;
    this.config = config;
    tls = Tls.read(config);
    jdk = builder.sslContext(tls.context(config)).build();
  }

  private synchronized HttpClient current() {
    try {
      Tls now =
          config.getOauthTokenProvider() instanceof FoundConfig found
              ? found.tls()
              : Tls.read(config);
      if (!now.equals(tls) && !closed) {
        HttpClient earlier = jdk;
        jdk = builder.sslContext(now.context(config)).build();
        earlier.shutdown(); // Its watches go on until they end.
        tls = now;
      }
      renewal.end();
    } catch (UncheckedIOException | IllegalStateException e) {
      renewal.fail(Errors.describe(e) + "; going on with the earlier certificates");
    }
    return jdk;
  }

  @Override
  public <T> CompletableFuture<HttpResponse<T>> sendAsync(
      HttpRequest request, BodyHandler<T> handler) {
    return current().sendAsync(request, handler);
  }

  @Override
  public <T> CompletableFuture<HttpResponse<T>> sendAsync(
      HttpRequest request, BodyHandler<T> handler, PushPromiseHandler<T> pushes) {
    return current().sendAsync(request, handler, pushes);
  }

  @Override
  public <T> HttpResponse<T> send(HttpRequest request, BodyHandler<T> handler)
      throws IOException, InterruptedException {
    return current().send(request, handler);
  }

  @Override
  public WebSocket.Builder newWebSocketBuilder() {
    return current().newWebSocketBuilder();
  }

  @Override
  public void shutdownNow() {
    closed = true;
    jdk.shutdownNow();
  }

  @Override
  public Optional<CookieHandler> cookieHandler() {
    return jdk.cookieHandler();
  }

  @Override
  public Optional<Duration> connectTimeout() {
    return jdk.connectTimeout();
  }

  @Override
  public Redirect followRedirects() {
    return jdk.followRedirects();
  }

  @Override
  public Optional<ProxySelector> proxy() {
    return jdk.proxy();
  }

  @Override
  public SSLContext sslContext() {
    return jdk.sslContext();
  }

  @Override
  public SSLParameters sslParameters() {
    return jdk.sslParameters();
  }

  @Override
  public Optional<Authenticator> authenticator() {
    return jdk.authenticator();
  }

  @Override
  public Version version() {
    return jdk.version();
  }

  @Override
  public Optional<Executor> executor() {
    return jdk.executor();
  }
}
