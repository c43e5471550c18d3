package io.davit.skeleton.internal.route;

import io.grpc.ForwardingServerCallListener.SimpleForwardingServerCallListener;
import io.grpc.Metadata;
import io.grpc.ServerCall;
import io.grpc.ServerCallHandler;
import io.grpc.ServerInterceptor;
import java.time.Duration;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;

/** The unary calls whose answers hosts are waiting for. Safe for any thread. */
final class OpenCalls implements ServerInterceptor {
  private static final int ALL = Integer.MAX_VALUE;

  // Each call holds one permit.
  private final Semaphore permits = new Semaphore(ALL);

  @Override
  public <Q, R> ServerCall.Listener<Q> interceptCall(
      ServerCall<Q, R> call, Metadata headers, ServerCallHandler<Q, R> next) {
    ServerCall.Listener<Q> listener = next.startCall(call, headers);
    if (!call.getMethodDescriptor().getType().serverSendsOneMessage() || !permits.tryAcquire()) {
      return listener;
    }
    return new SimpleForwardingServerCallListener<>(listener) {
      @Override
      public void onCancel() {
        permits.release();
        super.onCancel();
      }

      @Override
      public void onComplete() {
        permits.release();
        super.onComplete();
      }
    };
  }

  /** Blocks until there is none, or for this long in real time. */
  boolean awaitNone(Duration patience) throws InterruptedException {
    boolean none = permits.tryAcquire(ALL, patience.toNanos(), TimeUnit.NANOSECONDS);
    permits.release(none ? ALL : 0);
    return none;
  }
}
