package io.davit.eviction;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.CallGuard;
import io.davit.core.internal.discovery.EndpointRegistry;
import io.davit.core.internal.discovery.PluginConnection;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.text.Errors;
import io.davit.proto.eviction.Empty;
import io.davit.proto.eviction.EvictionPluginGrpc;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Admits eviction plugins by their tokens. */
final class Registrar implements EndpointRegistry.Handler<EvictionEndpoint>, AutoCloseable {
  private static final Logger log = LoggerFactory.getLogger(Registrar.class);

  /** The reason is Katalyst's word for the failure, and empty after a success. */
  private record Verdict(String user, String reason, String explanation) {}

  private final ComponentRuntime runtime;
  private final EvictionSettings settings;
  private final CallGuard guard;

  Registrar(ComponentRuntime runtime, EvictionSettings settings) {
    this.runtime = runtime;
    this.settings = settings;
    this.guard = new CallGuard(runtime, "the token check", Duration.ofSeconds(10), 4);
  }

  @Override
  public CompletableFuture<EvictionEndpoint> open(PluginConnection connection) {
    EvictionEndpoint endpoint = new EvictionEndpoint(runtime, connection, settings.callTimeout());
    if (connection.socket().isEmpty()) {
      return CompletableFuture.completedFuture(endpoint); // the agent's author put it there
    }
    return Rpc.call(
            connection.channel(),
            EvictionPluginGrpc.getGetTokenMethod(),
            Empty.getDefaultInstance(),
            settings.callTimeout())
        .thenCompose(response -> check(response.getToken()))
        .exceptionally(e -> new Verdict("", "get_token_failed", Errors.describe(e)))
        .thenApply(
            verdict -> {
              enforce(connection.name(), verdict);
              return endpoint;
            });
  }

  private CompletableFuture<Verdict> check(String token) {
    TokenCheck check = settings.tokenCheck();
    if (check == null) {
      return CompletableFuture.completedFuture(new Verdict("", "", ""));
    }
    return guard
        .call(() -> judge(check, token))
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
    runtime.metrics().count("eviction_plugin_validate", tags);
    if (valid) {
      return;
    }
    String problem = verdict.reason() + ": " + verdict.explanation();
    if (strict) {
      throw new SecurityException(problem);
    }
    log.info("admitting {} since authentication is not strict; {}", plugin, problem);
  }

  // Each round reads the registry afresh, and an endpoint holds all that is known of its plugin.

  @Override
  public void activated(String name, EvictionEndpoint endpoint) {}

  @Override
  public void deactivated(String name, EvictionEndpoint endpoint) {}

  @Override
  public void expired(String name) {}

  @Override
  public void close() {
    guard.close();
  }
}
