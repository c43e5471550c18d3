package io.davit.core.internal;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;

class HeapTrimmerTest {
  private long sizeMib = 384;
  private long usedMib = 4;
  private long smallestMib = 32;
  private int collections;
  private HeapTrimmer trimmer = newTrimmer();

  private HeapTrimmer newTrimmer() {
    return new HeapTrimmer(() -> sizeMib << 20, () -> (sizeMib - usedMib) << 20, this::collect);
  }

  private void collect() {
    collections++;
    sizeMib = smallestMib;
    usedMib = 4;
  }

  private void trimAt(long size, long used) {
    sizeMib = size;
    usedMib = used;
    trimmer.trim();
  }

  @Test
  void collectsOnceGarbageFillsALargeHeapAndAgainOnlyAfterItHasGrown() {
    trimAt(384, 4);
    assertThat(collections).isZero();
    trimAt(384, 20);
    trimAt(32, 30);
    assertThat(collections).isOne();
    trimAt(200, 30);
    assertThat(collections).isEqualTo(2);
  }

  @Test
  void givesUpOnAHeapThatWasGivenItsSize() {
    smallestMib = 384;
    trimAt(384, 20);
    trimAt(384, 200);
    assertThat(collections).isOne();
  }

  @Test
  void leavesSmallHeapsAndLargeProgramsAlone() {
    trimAt(40, 39);
    trimAt(4096, 1000);
    assertThat(collections).isZero();
  }

  @Test
  void aHeapThatStartedSmallIsCollectedOnceItHasGrownByAThirdHoweverFast() {
    sizeMib = 12;
    smallestMib = 12;
    trimmer = newTrimmer();
    trimAt(15, 14);
    assertThat(collections).isZero();
    trimAt(17, 16);
    assertThat(collections).isOne();
    trimAt(700, 690);
    assertThat(collections).isEqualTo(2);
  }

  @Test
  void awaitsTheEnd() throws Exception {
    Executor later = CompletableFuture.delayedExecutor(1, TimeUnit.MILLISECONDS, Runnable::run);
    assertThat(HeapTrimmer.await(CompletableFuture.supplyAsync(() -> "end", later)))
        .isEqualTo("end");
  }
}
