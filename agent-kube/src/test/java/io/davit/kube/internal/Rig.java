package io.davit.kube.internal;

import static org.assertj.core.api.Assertions.catchThrowable;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.Settings;
import io.davit.kube.KubeClients;
import io.davit.kube.internal.http.ApiException;
import io.davit.kube.internal.http.Resource;
import io.davit.testkit.FakeApiServer;
import io.davit.testkit.FakeClock;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import org.awaitility.Awaitility;
import org.awaitility.core.ConditionFactory;
import org.junit.jupiter.api.AfterEach;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/** A fake API server, and an agent's connection to it on a fake clock. */
abstract class Rig {
  static final Resource WIDGETS = new Resource("example.com", "v1", "widgets");

  final FakeApiServer server = FakeApiServer.start();
  final KubernetesClient client = KubeClients.forUrl(server.url());
  final FakeClock clock = new FakeClock();
  final SimpleMeterRegistry meters = new SimpleMeterRegistry();
  final ComponentRuntime runtime = newEnv();
  final KubeApi api = KubeApi.of(runtime, client).withTimeout(Duration.ofMinutes(1));

  ComponentRuntime newEnv() {
    Settings settings = new Settings();
    settings.scheduler = clock;
    settings.meterRegistry = meters;
    return ComponentRuntime.standalone("test", settings);
  }

  @AfterEach
  void closeRig() {
    runtime.close();
    client.close();
    server.close();
  }

  static ConditionFactory await() {
    return Awaitility.await()
        .pollDelay(Duration.ZERO)
        .pollInterval(Duration.ofMillis(5))
        .atMost(Duration.ofMinutes(1));
  }

  /** Lets back-off run out, a little at a time. */
  void advanceUntil(Callable<Boolean> condition) {
    await()
        .until(() -> {
          if (condition.call()) {
            return true;
          }
          clock.advance(Duration.ofMillis(100));
          return false;
        });
  }

  /** Parses JSON written with single quotes. */
  static ObjectNode json(String text) {
    return JsonMapper.shared().readValue(text.replace('\'', '"'), ObjectNode.class);
  }

  static ObjectNode widget(String name, Object size) {
    return json(
        "{'metadata': {'namespace': 'ns', 'name': '%s'}, 'spec': {'size': %s}}"
            .formatted(name, size));
  }

  static ApiException failureOf(CompletableFuture<?> request) {
    return ApiException.of(catchThrowable(request::join));
  }
}
