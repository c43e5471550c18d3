package io.davit.spd;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.kube.KubeClients;
import io.davit.testkit.ApiRequest;
import io.davit.testkit.FakeApiServer;
import io.davit.testkit.FakeClock;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.micrometer.core.instrument.Counter;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.UnaryOperator;
import org.awaitility.Awaitility;
import org.awaitility.core.ConditionFactory;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;

/** A fetcher on a fake clock and a fake API server. Profiles are in the namespace {@code ns}. */
abstract class Rig {
  static final String SPD = "serviceprofiledescriptors";
  static final String CNC = "customnodeconfigs";
  static final Duration TTL = Duration.ofSeconds(2);

  final FakeApiServer server = FakeApiServer.start();
  final KubernetesClient client = KubeClients.forUrl(server.url());
  final FakeClock clock = new FakeClock();
  final SimpleMeterRegistry meters = new SimpleMeterRegistry();
  final List<String> heard = new CopyOnWriteArrayList<>();
  private final List<Long> requestTimes = new CopyOnWriteArrayList<>();
  @TempDir Path stateDir;
  SpdFetcher fetcher;

  @BeforeEach
  void timeRequests() {
    server.intercept(request -> {
      if (request.is("get", SPD)) {
        requestTimes.add(clock.nanoTime());
      }
    });
  }

  @AfterEach
  void closeRig() {
    if (fetcher != null) {
      fetcher.close();
    }
    client.close();
    server.close();
    assertThat(clock.pendingTimers()).isZero();
  }

  void start() {
    start(builder -> builder);
  }

  /** Replaces any running fetcher, and waits until the new one has tried to read its CNC. */
  void start(UnaryOperator<SpdFetcher.Builder> settings) {
    if (fetcher != null) {
      fetcher.close();
    }
    fetcher =
        settings
            .apply(
                SpdFetcher.builder()
                    .client(client)
                    .nodeName("node-1")
                    .stateDir(stateDir)
                    .scheduler(clock)
                    .meterRegistry(meters)
                    .cacheTtl(TTL)
                    .lookupTimeout(Duration.ofMinutes(1))
                    .listener((namespace, name, profile) ->
                        heard.add(
                            name
                                + "="
                                + profile.map(ServiceProfileDescriptor::hash).orElse("gone"))))
            .build();
    fetcher.start();
    await().until(() -> !fetcher.health().problems().contains(CNC + " have not been listed yet"));
  }

  static ObjectNode profile(String name, String hash) {
    ObjectNode profile = JsonMapper.shared().createObjectNode();
    profile
        .putObject("metadata")
        .put("namespace", "ns")
        .put("name", name)
        .putObject("annotations")
        .put("spd.katalyst.kubewharf.io/config.hash", hash);
    return profile;
  }

  /** Replaces the CNC, given each profile's name and then its hash. */
  void putCnc(String... entries) {
    ObjectNode cnc = JsonMapper.shared().createObjectNode();
    cnc.putObject("metadata").put("name", "node-1");
    ArrayNode list = cnc.putObject("status").putArray("serviceProfileConfigList");
    for (int i = 0; i < entries.length; i += 2) {
      list.addObject()
          .put("configNamespace", "ns")
          .put("configName", entries[i])
          .put("hash", entries[i + 1]);
    }
    server.put(CNC, cnc);
  }

  /** Changes a profile and then the CNC, as Katalyst's controller does. */
  void publish(String name, String hash) {
    server.put(SPD, profile(name, hash));
    putCnc(name, hash);
  }

  SpdLookup lookup(String name) {
    return fetcher.lookup("ns", name);
  }

  String hash(String name) {
    return lookup(name).profile().map(ServiceProfileDescriptor::hash).orElse("none");
  }

  List<ApiRequest> gets() {
    return server.requests("get", SPD);
  }

  /** The time between each request for a profile and the next. */
  List<Duration> gaps() {
    List<Duration> gaps = new ArrayList<>();
    for (int i = 1; i < requestTimes.size(); i++) {
      gaps.add(Duration.ofNanos(requestTimes.get(i) - requestTimes.get(i - 1)));
    }
    return gaps;
  }

  String problems() {
    return String.join("; ", fetcher.health().problems());
  }

  double total(String metric) {
    return meters.find(metric).counters().stream().mapToDouble(Counter::count).sum();
  }

  static ConditionFactory await() {
    return Awaitility.await()
        .pollDelay(Duration.ZERO)
        .pollInterval(Duration.ofMillis(2))
        .atMost(Duration.ofMinutes(1));
  }

  /** Moves the clock by seconds, and lets the fetcher react to each. */
  void advance(int seconds) {
    for (int i = 0; i < seconds; i++) {
      step(Duration.ofSeconds(1));
    }
  }

  void advanceUntil(Callable<Boolean> condition) {
    await()
        .until(() -> {
          step(Duration.ofMillis(50));
          return condition.call();
        });
  }

  private void step(Duration amount) {
    clock.advance(amount);
    assertThat(fetcher.health().live()).isTrue();
  }
}
