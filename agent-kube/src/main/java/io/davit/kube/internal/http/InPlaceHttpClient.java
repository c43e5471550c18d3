package io.davit.kube.internal.http;

import com.google.common.reflect.Reflection;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.net.Authenticator;
import java.net.CookieHandler;
import java.net.ProxySelector;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpHeaders;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandler;
import java.net.http.HttpResponse.BodySubscriber;
import java.net.http.HttpResponse.BodySubscribers;
import java.net.http.HttpResponse.PushPromiseHandler;
import java.net.http.WebSocket;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executor;
import java.util.concurrent.Flow;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSession;

/**
 * The JDK's client, with each response delivered on the client's own executor. The JDK would hand
 * it to the common pool, which grows with the node's CPUs or, on two, starts a thread each time. It
 * skips that step for a future that is complete already, so this completes it just before.
 */
final class InPlaceHttpClient extends HttpClient {
  private final HttpClient jdk;

  private InPlaceHttpClient(HttpClient jdk) {
    this.jdk = jdk;
  }

  /** A builder that passes every setting on, and wraps what it builds. */
  static HttpClient.Builder wrapping(HttpClient.Builder builder) {
    return Reflection.newProxy(
        HttpClient.Builder.class,
        (proxy, method, args) -> {
          try {
            Object result = method.invoke(builder, args);
            if (result instanceof HttpClient built) {
              return new InPlaceHttpClient(built);
            }
            return result instanceof HttpClient.Builder ? proxy : result;
          } catch (InvocationTargetException e) {
            throw Objects.requireNonNull(e.getCause());
          }
        });
  }

  @Override
  public <T> CompletableFuture<HttpResponse<T>> sendAsync(
      HttpRequest request, BodyHandler<T> handler) {
    CompletableFuture<CompletableFuture<HttpResponse<T>>> sent = new CompletableFuture<>();
    CompletableFuture<HttpResponse<T>> response =
        jdk.sendAsync(
            request,
            head ->
                BodySubscribers.mapping(
                    direct(handler.apply(head)),
                    body -> {
                      // This waits at most until the sender, two lines on, has the future.
                      sent.join()
                          .complete(
                              new Response<>(
                                  request,
                                  head.statusCode(),
                                  head.headers(),
                                  head.version(),
                                  body));
                      return body;
                    }));
    sent.complete(response);
    return response;
  }

  @Override
  public <T> CompletableFuture<HttpResponse<T>> sendAsync(
      HttpRequest request, BodyHandler<T> handler, PushPromiseHandler<T> pushes) {
    return jdk.sendAsync(request, handler, pushes);
  }

  @Override
  public <T> HttpResponse<T> send(HttpRequest request, BodyHandler<T> handler)
      throws IOException, InterruptedException {
    return jdk.send(request, handler);
  }

  @Override
  public WebSocket.Builder newWebSocketBuilder() {
    return jdk.newWebSocketBuilder();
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

  /**
   * Fabric8's body is itself the subscriber, behind an adapter of the JDK's that ends, on JDK 25,
   * with a task for the common pool. This passes it by for that last signal alone.
   */
  private static <T> BodySubscriber<T> direct(BodySubscriber<T> adapted) {
    CompletableFuture<T> body = adapted.getBody().toCompletableFuture();
    return body.isDone() && body.join() instanceof Flow.Subscriber<?> inner
        ? new Direct<>(adapted, inner)
        : adapted;
  }

  private record Direct<T>(BodySubscriber<T> adapted, Flow.Subscriber<?> inner)
      implements BodySubscriber<T> {
    @Override
    public CompletionStage<T> getBody() {
      return adapted.getBody();
    }

    @Override
    public void onSubscribe(Flow.Subscription subscription) {
      adapted.onSubscribe(subscription);
    }

    @Override
    public void onNext(List<ByteBuffer> buffers) {
      adapted.onNext(buffers);
    }

    @Override
    public void onError(Throwable failure) {
      adapted.onError(failure);
    }

    @Override
    public void onComplete() {
      inner.onComplete();
    }
  }

  /** It does not know of redirects, so it names the request that was first sent. */
  private record Response<T>(
      HttpRequest request, int statusCode, HttpHeaders headers, Version version, T body)
      implements HttpResponse<T> {
    @Override
    public Optional<HttpResponse<T>> previousResponse() {
      return Optional.empty();
    }

    @Override
    public Optional<SSLSession> sslSession() {
      return Optional.empty();
    }

    @Override
    public URI uri() {
      return request.uri();
    }
  }
}
