import io.davit.deviceplugin.DevicePluginManager;
import io.davit.kube.KubeClients;
import io.davit.spd.SpdFetcher;
import io.davit.testkit.FakeApiServer;
import io.davit.testkit.FakeKubelet;
import io.davit.testkit.Sandbox;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.netty.channel.epoll.Epoll;
import java.time.Duration;

/** Runs the README's plugin against the test kit, in a process that has a Netty of its own. */
public final class Check {
  private Check() {}

  public static void main(String[] args) throws Exception {
    boolean ownEpoll = Epoll.isAvailable();
    try (Sandbox sandbox = new Sandbox()) {
      FakeKubelet kubelet = sandbox.kubelet();
      FusePlugin plugin = new FusePlugin();
      DevicePluginManager manager =
          sandbox.start(
              DevicePluginManager.builder()
                  .add(plugin)
                  .pluginDir(kubelet.devicePluginDir())
                  .httpPort(0)
                  .build());
      manager.awaitReady(Duration.ofMinutes(1));
      kubelet.awaitAllocatable(plugin.resourceName(), plugin.devices().size());
      kubelet.restart();
      kubelet.awaitAllocatable(plugin.resourceName(), plugin.devices().size());

      // The Kubernetes client finds its parts through service files too.
      FakeApiServer server = sandbox.closeAfter(FakeApiServer.start());
      server.put(
          "serviceprofiledescriptors", "{\"metadata\":{\"namespace\":\"a\",\"name\":\"b\"}}");
      KubernetesClient client = sandbox.closeAfter(KubeClients.forUrl(server.url()));
      SpdFetcher profiles =
          sandbox.start(
              SpdFetcher.builder()
                  .client(client)
                  .nodeName("node-1")
                  .stateDir(sandbox.dir())
                  .lookupTimeout(Duration.ofMinutes(1))
                  .build());
      profiles.lookup("a", "b").profile().orElseThrow();
    }
    System.out.println("passed; the application's own epoll: " + ownEpoll);
  }
}
