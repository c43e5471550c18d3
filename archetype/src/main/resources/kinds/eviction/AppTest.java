import static org.junit.jupiter.api.Assertions.assertEquals;

import io.davit.core.PodView;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.FakeKatalyst;
import io.davit.testkit.PodBuilder;
import io.davit.testkit.Sandbox;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(DavitExtension.class)
class AppTest {
  @Test
  void onlyAQuarantinedPodIsNamed(Sandbox sandbox, FakeKatalyst host) {
    sandbox.start(App.builder().pluginDir(host.pluginDir()).build());

    PodView sick = PodBuilder.pod("sick").label("example.com/quarantined", "yes").build();
    PodView well = PodBuilder.pod("well").build();
    assertEquals(List.of(sick), host.eviction("quarantine").evictPods(List.of(sick, well)));
  }
}