package io.davit.kube.internal.client;

import io.fabric8.kubernetes.client.Config;
import io.fabric8.kubernetes.client.http.BasicBuilder;
import io.fabric8.kubernetes.client.http.HttpRequest;
import io.fabric8.kubernetes.client.http.HttpResponse;
import io.fabric8.kubernetes.client.jdkhttp.JdkHttpClientFactory;
import io.fabric8.kubernetes.client.utils.TokenRefreshInterceptor;
import java.net.URI;
import java.time.Instant;
import java.util.concurrent.CompletableFuture;

/**
 * Fabric8's token rotation, for token files that end in a newline too. The JDK refuses such a
 * header, with the token in its error message.
 */
final class StrippedTokens extends TokenRefreshInterceptor {
  StrippedTokens(Config config) {
    // The factory is for calls to an identity provider, which has certificates of its own.
    super(config, new JdkHttpClientFactory(), Instant.now());
  }

  @Override
  public void before(BasicBuilder builder, HttpRequest request, RequestTags tags) {
    super.before(new Stripping(builder), request, tags);
  }

  @Override
  public CompletableFuture<Boolean> afterFailure(
      BasicBuilder builder, HttpResponse<?> response, RequestTags tags) {
    if (response.code() == 401 && config.getOauthTokenProvider() instanceof FoundConfig found) {
      found.refused(response.request().header(AUTHORIZATION));
    }
    return super.afterFailure(new Stripping(builder), response, tags);
  }

  private record Stripping(BasicBuilder builder) implements BasicBuilder {
    @Override
    public BasicBuilder header(String name, String value) {
      return builder.header(name, value.strip());
    }

    @Override
    public BasicBuilder setHeader(String name, String value) {
      return builder.setHeader(name, value.strip());
    }

    @Override
    public BasicBuilder uri(URI uri) {
      return builder.uri(uri);
    }
  }
}
