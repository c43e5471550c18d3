import static org.junit.jupiter.api.Assertions.assertTrue;

import io.davit.proto.nri.Container;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.FakeRuntime;
import io.davit.testkit.Sandbox;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(DavitExtension.class)
class AppTest {
  @Test
  void aContainerGetsTheVariable(Sandbox sandbox) {
    FakeRuntime runtime = sandbox.closeAfter(FakeRuntime.start(sandbox.dir().resolve("nri")));
    sandbox.start(App.builder().socket(runtime.socket()).stateDir(sandbox.dir()).build());
    runtime.awaitPlugin("pod-name");

    Container container = runtime.run(runtime.runPod("uid-1", "default", "web"), "main");
    assertTrue(container.getEnvList().contains("POD_NAME=web"));
  }
}