package io.davit.core.internal.status;

import static org.assertj.core.api.Assertions.assertThat;

import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import org.junit.jupiter.api.Test;

class MetricsTest {
  private final SimpleMeterRegistry registry = new SimpleMeterRegistry();
  private final Metrics metrics = new Metrics(registry);

  @Test
  void metersEndWithTheirSubjectAndMakeRoomForNewOnes() {
    metrics.count("seen", "code", "plugin", "plugin", "stays");
    for (int i = 0; i < Metrics.MAX_TAG_SETS + 5; i++) {
      metrics.count("seen", "code", "OK", "plugin", "p" + i);
      metrics.cost("took", 1, "plugin", "p" + i);
      metrics.forget("plugin", "p" + i);
    }
    metrics.forget("plugin", "plugin");
    assertThat(registry.getMeters())
        .map(meter -> meter.getId().getTag("plugin"))
        .containsExactly("stays");
  }

  @Test
  void forgetsByTwoTags() {
    metrics.count("seen", "namespace", "a", "name", "x");
    metrics.count("seen", "namespace", "b", "name", "x");
    metrics.forget("namespace", "a", "name", "x");
    assertThat(registry.get("seen").counter().getId().getTag("namespace")).isEqualTo("b");
  }
}
