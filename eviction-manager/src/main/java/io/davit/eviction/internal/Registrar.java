package io.davit.eviction.internal;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Multiset;
import io.davit.core.internal.concurrent.CallGuard;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.discovery.EndpointRegistry;
import io.davit.core.internal.discovery.PluginConnection;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.text.Errors;
import io.davit.eviction.TokenCheck;
import io.davit.eviction.internal.round.EvictionEndpoint;
import io.davit.proto.eviction.Empty;
import io.davit.proto.eviction.EvictionPluginGrpc;
import io.davit.skeleton.internal.service.EvictionService;
import io.grpc.ClientInterceptors;
import io.grpc.Metadata;
import io.grpc.stub.MetadataUtils;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Admits eviction plugins by their tokens, and ends their meters once they have gone. */
final class Registrar implements EndpointRegistry.Handler<EvictionEndpoint>, AutoCloseable {
  private static final Logger log = LoggerFactory.getLogger(Registrar.class);

  /** The reason is Katalyst's word for the failure, and empty after a success. */
  private record Verdict(String user, String reason, String explanation) {}

  private final EvictionEndpoint.Services services;
  private final EvictionSettings settings;
  private final CallGuard guard;
  private final Multiset<String> connected = HashMultiset.create();
  private final Map<String, Cancellable> meterTimers = new HashMap<>();

  Registrar(EvictionEndpoint.Services services, EvictionSettings settings) {
    this.services = services;
    this.settings = settings;
    guard =
        new CallGuard(
            services.loop(), services.metrics(), "the token check", Duration.ofSeconds(10), 4);
  }

  @Override
  public CompletableFuture<EvictionEndpoint> open(PluginConnection connection) {
    keepMetersFor(connection);
    if (connection.socket().isEmpty()) {
      // The agent's author put it there.
      return CompletableFuture.completedFuture(
          new EvictionEndpoint(services, connection, Set.of()));
    }
    AtomicReference<Metadata> headers = new AtomicReference<>();
    return Rpc.call(
            ClientInterceptors.intercept(
                connection.channel(),
                MetadataUtils.newCaptureMetadataInterceptor(headers, new AtomicReference<>())),
            EvictionPluginGrpc.getGetTokenMethod(),
            Empty.getDefaultInstance(),
            settings.callTimeout())
        .thenCompose(response -> check(connection.name(), response.getToken()))
        .exceptionally(e -> new Verdict("", "get_token_failed", Errors.describe(e)))
        .thenApply(verdict -> {
          enforce(connection.name(), verdict);
          return new EvictionEndpoint(services, connection, unusedCalls(headers.get()));
        });
  }

  private static Set<String> unusedCalls(@Nullable Metadata headers) {
    Iterable<String> calls = headers == null ? null : headers.getAll(EvictionService.UNUSED_CALL);
    return calls == null ? Set.of() : ImmutableSet.copyOf(calls);
  }

  /** By connection, since the registry never hears again of a plugin that was refused. */
  private void keepMetersFor(PluginConnection connection) {
    String name = connection.name();
    connected.add(name);
    Optional.ofNullable(meterTimers.remove(name)).ifPresent(Cancellable::cancel);
    Runnable forget =
        () -> {
          meterTimers.remove(name);
          services.metrics().forget("name", name);
        };
    connection.onClose(reason -> {
      if (connected.remove(name, 1) == 1) {
        meterTimers.put(
            name, services.loop().schedule(EndpointRegistry.DEFAULT_GRACE_PERIOD, forget));
      }
    });
  }

  private CompletableFuture<Verdict> check(String plugin, String token) {
    TokenCheck check = settings.tokenCheck();
    if (check == null) {
      return CompletableFuture.completedFuture(new Verdict("", "", ""));
    }
    return guard
        .call(plugin, () -> judge(check, token))
        // The failure's own text might quote the token, and this goes to the status page.
        .exceptionally(e -> new Verdict("", "authenticate_failed", "the token check failed"));
  }

  private static Verdict judge(TokenCheck check, String token) throws Exception {
    Optional<String> user = check.authenticate(token);
    if (user.isEmpty()) {
      return new Verdict("", "authenticate_failed", "its token is not valid");
    }
    return check.mayEvict(user.get())
        ? new Verdict(user.get(), "", "")
        : new Verdict(user.get(), "no_permission", Errors.quote(user.get()) + " may not evict");
  }

  private void enforce(String plugin, Verdict verdict) {
    boolean valid = verdict.reason().isEmpty();
    boolean strict = settings.strictAuthentication();
    String[] tags = {
      "name", plugin,
      "strict", String.valueOf(strict),
      "valid", String.valueOf(valid),
      "user", verdict.user(),
      "reason", verdict.reason()
    };
    services.metrics().count("eviction_plugin_validate", tags);
    if (valid) {
      return;
    }
    String problem = verdict.reason() + ": " + verdict.explanation();
    if (strict) {
      throw new SecurityException(problem);
    }
    log.info("admitting {} since authentication is not strict; {}", plugin, problem);
  }

  @Override
  public void activated(String name, EvictionEndpoint endpoint) {
    endpoint.setActive(true);
  }

  @Override
  public void deactivated(String name, EvictionEndpoint endpoint) {
    endpoint.setActive(false);
  }

  @Override
  public void expired(String name) {}

  @Override
  public void close() {
    meterTimers.values().forEach(Cancellable::cancel);
    guard.close();
  }
}
