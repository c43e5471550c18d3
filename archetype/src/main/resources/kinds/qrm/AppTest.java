import static org.junit.jupiter.api.Assertions.assertEquals;

import io.davit.testkit.DavitExtension;
import io.davit.testkit.FakeKatalyst;
import io.davit.testkit.QrmRequestBuilder;
import io.davit.testkit.Sandbox;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(DavitExtension.class)
class AppTest {
  @Test
  void memoryComesFromNodeZero(Sandbox sandbox, FakeKatalyst host) {
    sandbox.start(App.builder().pluginDir(host.pluginDir()).build());

    var answer = host.qrm("memory").allocate(QrmRequestBuilder.request("memory", 4096).build());
    var memory = answer.getAllocationResult().getResourceAllocationOrThrow("memory");
    assertEquals("0", memory.getAllocationResult());
  }
}