package example;

import io.davit.core.NodeAgent;
import io.davit.deviceplugin.DevicePluginManager;
import io.davit.dra.DraClaim;
import io.davit.dra.DraDevice;
import io.davit.dra.DraDriver;
import io.davit.dra.DraDriverManager;
import io.davit.dra.HeldClaim;
import io.davit.dra.Preparation;
import io.davit.eviction.EvictionManager;
import io.davit.kube.KubeClients;
import io.davit.reporter.ReporterManager;
import io.davit.skeleton.CdiEdits;
import io.davit.spd.SpdFetcher;
import io.davit.testkit.FakeApiServer;
import io.davit.testkit.FakeKubelet;
import io.davit.testkit.Sandbox;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Runs the README's plugin, a DRA driver and an agent against the test kit. */
public final class Check implements DraDriver {
  private static final Duration PATIENCE = Duration.ofMinutes(1);

  private final CompletableFuture<String> claimName = new CompletableFuture<>();

  public static void main(String[] args) throws Exception {
    try (Sandbox sandbox = new Sandbox()) {
      devicePlugin(sandbox);
      FakeApiServer server = sandbox.apiServer();
      server.put("nodes", "{\"metadata\":{\"name\":\"node-1\"}}");
      KubernetesClient client = sandbox.closeAfter(KubeClients.forUrl(server.url()));
      new Check().driver(sandbox, client);
      agent(sandbox, client);
    }
  }

  private static void devicePlugin(Sandbox sandbox) throws Exception {
    FakeKubelet kubelet = sandbox.kubelet();
    FusePlugin plugin = new FusePlugin();
    var builder = DevicePluginManager.builder().add(plugin).pluginDir(kubelet.devicePluginDir());
    DevicePluginManager manager = sandbox.start(builder.httpPort(0).build());
    manager.awaitReady(PATIENCE);
    kubelet.awaitAllocatable(plugin.resourceName(), plugin.devices().size());
    kubelet.restart();
    kubelet.awaitAllocatable(plugin.resourceName(), plugin.devices().size());
    int port = manager.httpAddress().orElseThrow().getPort();
    try (var page = URI.create("http://127.0.0.1:" + port + "/metrics").toURL().openStream()) {
      check(new String(page.readAllBytes()).contains("# TYPE"), "/metrics is empty");
    }
  }

  private void driver(Sandbox sandbox, KubernetesClient client) {
    FakeKubelet kubelet = sandbox.kubelet();
    var claim = sandbox.apiServer().putClaim("mine", name(), "node-1", "one");
    sandbox.start(
        DraDriverManager.builder()
            .add(this)
            .client(client)
            .nodeName("node-1")
            .pluginDir(kubelet.pluginRegistryDir())
            .stateDir(sandbox.dir().resolve("dra"))
            .cdiDir(sandbox.dir().resolve("cdi"))
            .build());
    kubelet.awaitDraDriver(name());
    kubelet.prepare("pod-1", name(), claim);
    check(claimName.getNow("").equals("mine"), "the driver did not see its claim");
  }

  private static void agent(Sandbox sandbox, KubernetesClient client) throws Exception {
    sandbox
        .apiServer()
        .put("serviceprofiledescriptors", "{\"metadata\":{\"namespace\":\"a\",\"name\":\"b\"}}");
    SpdFetcher profiles = SpdFetcher.builder().client(client).lookupTimeout(PATIENCE).build();
    NodeAgent agent =
        NodeAgent.builder()
            .add(profiles)
            .add(EvictionManager.builder().client(client).build())
            .add(ReporterManager.builder().client(client).build())
            .nodeName("node-1")
            .pluginDir(sandbox.dir().resolve("plugins"))
            .stateDir(sandbox.dir().resolve("agent"))
            .build();
    sandbox.start(agent).awaitReady(PATIENCE);
    profiles.lookup("a", "b").profile().orElseThrow();
  }

  private static void check(boolean holds, String otherwise) {
    if (!holds) {
      throw new AssertionError(otherwise);
    }
  }

  @Override
  public String name() {
    return "dra.example.com";
  }

  @Override
  public List<DraDevice> devices() {
    return List.of(DraDevice.of("one"));
  }

  @Override
  public Preparation prepare(DraClaim claim) {
    claimName.complete(claim.resource().getMetadata().getName());
    return Preparation.of(claim, _ -> CdiEdits.none().withEnv("DEVICE", "one"));
  }

  @Override
  public void unprepare(HeldClaim claim) {}
}
