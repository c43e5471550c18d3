package io.davit.kube.internal.http;

import io.fabric8.kubernetes.client.Config;
import io.fabric8.kubernetes.client.http.BasicBuilder;
import io.fabric8.kubernetes.client.http.HttpClient;
import io.fabric8.kubernetes.client.http.HttpRequest;
import io.fabric8.kubernetes.client.http.HttpResponse;
import io.fabric8.kubernetes.client.utils.TokenRefreshInterceptor;
import java.net.URI;
import java.time.Instant;
import java.util.concurrent.CompletableFuture;

/**
 * Fabric8's token rotation, for token files that end in a newline too. The JDK refuses such a
 * header, with the token in its error message.
 */
final class StrippedTokens extends TokenRefreshInterceptor {
  StrippedTokens(Config config, HttpClient.Factory factory) {
    super(config, factory, Instant.now());
  }

  @Override
  public void before(BasicBuilder builder, HttpRequest request, RequestTags tags) {
    super.before(new Stripping(builder), request, tags);
  }

  @Override
  public CompletableFuture<Boolean> afterFailure(
      BasicBuilder builder, HttpResponse<?> response, RequestTags tags) {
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
