package io.davit.examples;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.core.PodView;
import io.davit.skeleton.PluginRegistrationWrapper;
import io.davit.testkit.EvictionClient;
import io.davit.testkit.FakeClock;
import io.davit.testkit.FakeKatalyst;
import io.davit.testkit.PodBuilder;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class MaxAgeEvictionCommandTest {
  private final FakeClock clock = new FakeClock();

  @Test
  void evictsOnlyPodsThatArePastAReadableAge(@TempDir Path dir) {
    List<PodView> pods =
        List.of(
            pod("plain", "60"),
            pod("padded", " 60\r\n"),
            pod("patient", "9223372036854775807"),
            pod("unit", "1m"),
            pod("negative", "-1"),
            pod("blank", ""),
            PodBuilder.pod("unmarked").creationTime(clock.now()).build());
    try (FakeKatalyst host = FakeKatalyst.start(dir);
        var plugin =
            PluginRegistrationWrapper.builder(new MaxAgeEvictionCommand.MaxAge())
                .pluginDir(dir)
                .scheduler(clock)
                .build()) {
      plugin.start();
      EvictionClient client = host.eviction("max-age-eviction");
      assertThat(client.evictPods(pods)).isEmpty();

      clock.advance(Duration.ofSeconds(1));

      assertThat(client.evictPods(pods)).map(PodView::name).containsExactly("plain", "padded");
    }
  }

  private PodView pod(String name, String maxAge) {
    return PodBuilder.pod(name)
        .creationTime(clock.now().minusSeconds(60))
        .annotation("example.com/max-age-seconds", maxAge)
        .build();
  }
}
