import static org.junit.jupiter.api.Assertions.assertTrue;

import io.davit.core.NodeAgent;
import io.davit.eviction.EvictionManager;
import io.davit.kube.KubeClients;
import io.davit.reporter.ReporterManager;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.FakeApiServer;
import io.davit.testkit.Sandbox;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(DavitExtension.class)
class AppTest {
  @Test
  void theAgentBecomesReady(Sandbox sandbox, FakeApiServer api) throws Exception {
    api.put("nodes", "{\"metadata\": {\"name\": \"node-1\"}}");
    var client = sandbox.closeAfter(KubeClients.forUrl(api.url()));
    NodeAgent agent =
        App.builder(
                EvictionManager.builder().client(client), ReporterManager.builder().client(client))
            .nodeName("node-1")
            .pluginDir(sandbox.dir().resolve("plugins"))
            .stateDir(sandbox.dir().resolve("state"))
            .build();

    sandbox.start(agent).awaitReady(Duration.ofMinutes(1));
    assertTrue(agent.health().live());
  }
}