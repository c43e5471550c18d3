package io.davit.eviction.internal.round;

import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.grpc.Rpc;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import java.io.ByteArrayInputStream;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;

/** The calls that a plugin has shown it does not use, and is not sent pods for. Loop only. */
final class UnusedCalls {
  /** Not for good: a plugin may only be passing on the status of a server that it calls. */
  private static final Duration UNIMPLEMENTED_PAUSE = Duration.ofMinutes(1);

  private final EventLoop loop;
  private final Set<String> declared;
  private final Map<String, Refusal> refusals = new HashMap<>();

  private record Refusal(Throwable error, long nanos) {}

  UnusedCalls(EventLoop loop, Set<String> declared) {
    this.loop = loop;
    this.declared = declared;
  }

  /** Gives the answer that the call is known to have, or else makes it. */
  <R> CompletableFuture<R> answer(
      MethodDescriptor<?, R> method, Supplier<CompletableFuture<R>> call) {
    loop.check();
    String name = method.getFullMethodName();
    if (declared.contains(name)) {
      return CompletableFuture.completedFuture(
          method.parseResponse(new ByteArrayInputStream(new byte[0])));
    }
    Refusal refusal = refusals.get(name);
    if (refusal != null && isRecent(refusal)) {
      return CompletableFuture.failedFuture(refusal.error());
    }
    return call.get();
  }

  void failed(MethodDescriptor<?, ?> method, Throwable error) {
    loop.check();
    if (Rpc.status(error).getCode() == Status.Code.UNIMPLEMENTED) {
      refusals.merge(
          method.getFullMethodName(),
          new Refusal(error, loop.nanoTime()),
          (old, now) -> isRecent(old) ? old : now);
    }
  }

  private boolean isRecent(Refusal refusal) {
    return loop.nanoTime() - refusal.nanos() < UNIMPLEMENTED_PAUSE.toNanos();
  }
}
