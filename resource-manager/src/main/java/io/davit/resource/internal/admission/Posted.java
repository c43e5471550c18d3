package io.davit.resource.internal.admission;

import io.davit.core.internal.concurrent.CoalescingTask;
import io.davit.core.internal.concurrent.EventLoop;
import java.util.concurrent.CompletableFuture;

/** Tasks that never begin inside the event that asks for them, and so cannot nest. */
public final class Posted {
  private Posted() {}

  /** Runs the action on the loop, once for however many requests have come meanwhile. */
  public static CoalescingTask task(EventLoop loop, Runnable action) {
    return CoalescingTask.of(
        loop, () -> CompletableFuture.completedFuture(true), (_, _) -> action.run());
  }
}
