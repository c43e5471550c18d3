package io.davit.examples.docs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.davit.nri.Adjustment;
import io.davit.nri.NriPlugin;
import io.davit.nri.NriPluginManager;
import io.davit.nri.RefusedException;
import io.davit.proto.nri.Container;
import io.davit.proto.nri.PodSandbox;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.FakeRuntime;
import io.davit.testkit.Sandbox;
import java.time.Duration;
import java.time.ZoneId;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** The code in docs/nri-plugins.md. */
@ExtendWith(DavitExtension.class)
class NriGuideTest {
  static final class TimeZonePlugin implements NriPlugin {
    @Override
    public String name() {
      return "time-zone";
    }

    @Override
    public Adjustment createContainer(PodSandbox pod, Container container) {
      String zone = pod.getAnnotationsOrDefault("example.com/time-zone", "UTC");
      if (!ZoneId.getAvailableZoneIds().contains(zone)) {
        throw new RefusedException("there is no time zone " + zone);
      }
      return Adjustment.empty().withEnv("TZ", zone);
    }

    public static void main(String[] args) throws InterruptedException {
      NriPluginManager.builder().add(new TimeZonePlugin()).build().runUntilShutdown();
    }
  }

  @Test
  void aContainerGetsItsPodsTimeZone(Sandbox sandbox) {
    FakeRuntime runtime = sandbox.closeAfter(FakeRuntime.start(sandbox.dir()));
    var manager = NriPluginManager.builder().add(new TimeZonePlugin()).socket(runtime.socket());
    sandbox.start(manager.callTimeout(Duration.ofSeconds(15)).build());
    runtime.awaitPlugin("time-zone");

    PodSandbox pod = runtime.runPod("uid", "default", "web");
    assertThat(runtime.run(pod, "main").getEnvList()).containsExactly("TZ=UTC");

    PodSandbox lost =
        runtime.runPod(
            PodSandbox.newBuilder().putAnnotations("example.com/time-zone", "Atlantis").build());
    assertThatThrownBy(() -> runtime.run(lost, "main"))
        .hasMessage("time-zone refuses: there is no time zone Atlantis");
  }
}
