package io.davit.eviction;

import io.davit.core.AgentContext;
import io.davit.core.Component;
import io.davit.core.NodeAgent;
import io.davit.core.PodCache;
import io.davit.core.PodView;
import io.davit.core.internal.grpc.Transport;
import io.davit.core.internal.grpc.UnixServer;
import io.davit.kube.KubeClients;
import io.davit.testkit.ApiRequest;
import io.davit.testkit.FakeApiServer;
import io.davit.testkit.FakeClock;
import io.davit.testkit.PodBuilder;
import io.davit.testkit.Sandbox;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import org.awaitility.Awaitility;
import org.awaitility.core.ConditionFactory;
import org.junit.jupiter.api.AfterEach;
import tools.jackson.databind.JsonNode;

/** A manager in an agent, with a fake API server, a fake clock, and a round each second. */
abstract class Rig {
  static final String NODE = "node-1";
  static final String QOS = "katalyst.kubewharf.io/qos_level";

  final Sandbox sandbox = new Sandbox();
  final FakeClock clock = sandbox.clock();
  final FakeApiServer server = sandbox.closeAfter(FakeApiServer.start());
  final SimpleMeterRegistry meters = new SimpleMeterRegistry();
  final Path noticeDir = sandbox.dir().resolve("notices");
  final Path agentState = sandbox.dir().resolve("agent-state");
  final Transport pluginTransport =
      sandbox.closeAfter(new Transport(Thread.ofPlatform().factory()));
  final Map<String, UnixServer> sockets = new HashMap<>();

  /** Everything that the killer was given. */
  final List<Victim> victims = new CopyOnWriteArrayList<>();

  volatile PodKiller killer = Victim::evict;

  private final KubernetesClient client = sandbox.closeAfter(KubeClients.forUrl(server.url()));
  final Path pluginDir = sandbox.dir().resolve("plugins");
  private PodCache view;
  boolean servesHttp;
  NodeAgent agent;
  EvictionManager manager;

  final EvictionManager.Builder builder =
      EvictionManager.builder()
          .client(client)
          .noticeDir(noticeDir)
          .roundInterval(Duration.ofSeconds(1))
          .callTimeout(Duration.ofMinutes(1))
          .killer(victim -> {
            victims.add(victim);
            killer.kill(victim);
          });

  Rig() {
    server.put("nodes", "{\"metadata\": {\"name\": \"node-1\"}}");
  }

  @AfterEach
  void closeRig() {
    sandbox.close();
  }

  static ConditionFactory await() {
    return Awaitility.await()
        .pollInSameThread()
        .pollDelay(Duration.ZERO)
        .pollInterval(Duration.ofMillis(2))
        .atMost(Duration.ofMinutes(1));
  }

  /**
   * For a wait that moves the clock. It slows down, or on a busy machine a request could still be
   * on its way when the pods go stale or the killer's time is up.
   */
  static ConditionFactory awaitRounds() {
    return await().pollInterval((polls, last) -> Duration.ofMillis((long) Math.pow(1.15, polls)));
  }

  /** Stops the agent and its plugins, and starts a new agent with none. */
  void restart() {
    agent.close();
    sockets.values().forEach(UnixServer::close);
    start();
  }

  /** Starts the manager, and waits until it has accepted or refused each plugin. */
  void start(WirePlugin... plugins) {
    manager = builder.build();
    List.of(plugins).forEach(plugin -> serve(plugin, pluginTransport));
    NodeAgent.Builder host = servesHttp ? agentBuilder().httpPort(0) : agentBuilder();
    agent = sandbox.start(host.meterRegistry(meters).add(manager).add(new ViewProbe()).build());
    await()
        .until(() -> manager.health().problems().stream().noneMatch(p -> p.endsWith("listed yet")));
    await().until(() -> List.of(plugins).stream().allMatch(plugin -> plugin.verdict != null));
  }

  NodeAgent.Builder agentBuilder() {
    return NodeAgent.builder()
        .nodeName(NODE)
        .pluginDir(pluginDir)
        .stateDir(agentState)
        .scheduler(clock);
  }

  void serve(WirePlugin plugin, Transport process) {
    try {
      Path socket = pluginDir.resolve(plugin.name + ".sock");
      sockets.put(
          plugin.name, sandbox.closeAfter(UnixServer.open(process, socket, plugin.services())));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  static PodBuilder pod(String name) {
    return PodBuilder.pod(name).nodeName(NODE).priority(0);
  }

  /** Stores a pod, and waits until a running manager has seen it. */
  PodView put(PodBuilder builder) {
    PodView pod = builder.build();
    server.put(pod);
    if (view != null) {
      await().until(() -> view.snapshot().contains(pod));
    }
    return pod;
  }

  PodView put(String name) {
    return put(pod(name));
  }

  void remove(PodView pod) {
    server.delete("pods", pod.namespace(), pod.name());
    awaitGone(pod);
  }

  void awaitGone(PodView pod) {
    await().until(() -> !view.snapshot().contains(pod));
    settle();
  }

  /** Returns once the control thread has done what it was doing. */
  void settle() {
    manager.plugins();
  }

  long rounds() {
    var summary = meters.find("eviction_round_cost").summary();
    return summary == null ? 0 : summary.count();
  }

  /** Runs a round, and gives the names of the pods that it handed to the killer, sorted. */
  List<String> round() {
    int before = victims.size();
    long rounds = rounds();
    clock.advance(Duration.ofSeconds(1));
    await().until(() -> rounds() > rounds);
    settle();
    int expected = before + (int) gauge("victims_cnt", "type", "total");
    await().until(() -> victims.size() >= expected);
    return victims.stream().skip(before).map(victim -> victim.pod().name()).sorted().toList();
  }

  void roundsUntil(Callable<Boolean> condition) {
    awaitRounds()
        .until(() -> {
          if (condition.call()) {
            return true;
          }
          round();
          return false;
        });
  }

  double gauge(String name, String... tags) {
    return meters.get(name).tags(tags).gauge().value();
  }

  List<String> problems() {
    return manager.health().problems();
  }

  List<ApiRequest> evictions() {
    return server.requests("create", "pods");
  }

  /** The reasons of the events recorded for a pod. */
  List<String> events(PodView pod) {
    return server.list("events").stream()
        .filter(event -> event.at("/involvedObject/uid").asString().equals(pod.uid()))
        .map(event -> event.path("reason").asString())
        .toList();
  }

  /** The Node's taints, each as key:effect. */
  List<String> taints() {
    JsonNode taints = server.get("nodes", "", NODE).orElseThrow().at("/spec/taints");
    return taints
        .valueStream()
        .map(taint -> taint.path("key").asString() + ":" + taint.path("effect").asString())
        .toList();
  }

  /** Gets hold of the view of pods that the agent's components share. */
  private final class ViewProbe extends Component {
    ViewProbe() {
      super("probe");
    }

    @Override
    protected void onStart(AgentContext context) {
      view = context.pods();
    }

    @Override
    protected void onClose() {}
  }
}
