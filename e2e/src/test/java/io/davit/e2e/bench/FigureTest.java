package io.davit.e2e.bench;

import static io.davit.e2e.bench.Side.GO;
import static io.davit.e2e.bench.Side.JAVA;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.Arrays;
import org.junit.jupiter.api.Test;

class FigureTest {
  private final Figure figure = new Figure("Work", "1 item", Unit.NANOSECONDS);

  @Test
  void eachRunWeighsTheSameHoweverManySamplesItHas() {
    figure.add(JAVA, 1000, 1000, 1000, 1000, 1000);
    figure.add(JAVA, 2000);
    figure.add(JAVA, 4000);
    figure.add(GO, 5e6);

    assertThat(figure.fasterThanGo(2).markdown())
        .isEqualTo("| Work | 1 item | 2 µs |  | 150 % | 5 ms |  |  | 2500 |  | 2x Go | yes |");
  }

  @Test
  void beingSlowerThanTheTargetIsSaidPlainly() {
    figure.add(JAVA, 100);
    figure.add(GO, 199);

    assertThat(figure.fasterThanGo(2).markdown()).endsWith("| 1.99 |  | 2x Go | **no** |");
  }

  @Test
  void aLongTailMissesTheTargetThatTheMedianMeets() {
    double[] even = new double[100];
    Arrays.fill(even, 100);
    double[] tailed = even.clone();
    Arrays.fill(tailed, 0, 5, 200);
    figure.add(JAVA, tailed);
    figure.add(GO, even);

    assertThat(figure.withinGo(1.1).markdown())
        .contains("| 100 ns | 200 ns |")
        .endsWith("| 1 | 0.5 | within 1.1x of Go | **no** |");
  }
}
