import static org.junit.jupiter.api.Assertions.assertTrue;

import io.davit.testkit.DavitExtension;
import io.davit.testkit.FakeKatalyst;
import io.davit.testkit.Sandbox;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(DavitExtension.class)
class AppTest {
  @Test
  void theAgentGetsTheLabel(Sandbox sandbox, FakeKatalyst host) {
    sandbox.start(App.builder().pluginDir(host.pluginDir()).build());

    assertTrue(host.reporter("architecture").field("Labels").orElseThrow().contains("example.com"));
  }
}