package io.davit.e2e.bench;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.Test;

class OutcomeTest {
  private final Session session =
      new Session(Programs.recommended(Path.of("."), Path.of(".")), Set.of(), 1, 1);

  @Test
  void aRowThatFailsKeepsWhatItMeasuredAndJudgesNothingElse() throws InterruptedException {
    Outcome outcome =
        Outcome.of(
            "row",
            own -> {
              own.figure("Done", "", Unit.COUNT).fasterThanGo(2).add(Side.JAVA, 3);
              own.figure("Not reached", "", Unit.COUNT).atMost(1);
              throw new AssertionError("expected");
            },
            session,
            Duration.ofMinutes(1));

    assertThat(outcome.complete()).isFalse();
    assertThat(outcome.lines())
        .containsExactly(
            "| Done |  | 3 |  |  |  |  |  |  |  |  |  |", "| row | **incomplete**: it failed |");
  }

  @Test
  void aRowThatHangsIsCutOff() throws InterruptedException {
    Outcome outcome =
        Outcome.of("row", own -> new CountDownLatch(1).await(), session, Duration.ofMillis(1));

    assertThat(outcome.lines()).containsExactly("| row | **incomplete**: it ran out of time |");
  }
}
