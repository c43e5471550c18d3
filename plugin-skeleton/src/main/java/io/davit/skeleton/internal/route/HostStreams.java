package io.davit.skeleton.internal.route;

import io.davit.core.internal.concurrent.EventLoop;
import io.grpc.ForwardingServerCallListener.SimpleForwardingServerCallListener;
import io.grpc.Metadata;
import io.grpc.ServerCall;
import io.grpc.ServerCallHandler;
import io.grpc.ServerInterceptor;
import io.grpc.Status;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * The streams that a kubelet has opened on one socket, one after each {@code Register}. Only the
 * newest carries messages. The others stay open, since a kubelet before 1.37 marks every device
 * unhealthy when any stream ends. Confined to the loop, but for the interceptor.
 */
final class HostStreams implements ServerInterceptor {
  /** Each is a connection. Past this many the idle ones are ended, whatever that costs. */
  private static final int MAX_OPEN = 32;

  /** Hears of one stream, on the loop. */
  interface Observer {
    void opened();

    void ended();
  }

  private record Stream(ServerCall<?, ?> call, ServerCall.Listener<?> service) {}

  private final EventLoop loop;
  private final AtomicReference<@Nullable Observer> expectant = new AtomicReference<>();
  private final List<Stream> open = new ArrayList<>();

  HostStreams(EventLoop loop) {
    this.loop = loop;
  }

  /** The next stream is the host's. Those that nobody expects are from tools that only look. */
  void expect(@Nullable Observer observer) {
    expectant.set(observer);
  }

  boolean anyOpen() {
    return !open.isEmpty();
  }

  @Override
  public <Q, R> ServerCall.Listener<Q> interceptCall(
      ServerCall<Q, R> call, Metadata headers, ServerCallHandler<Q, R> next) {
    ServerCall.Listener<Q> listener = next.startCall(call, headers);
    Observer observer =
        call.getMethodDescriptor().getType().serverSendsOneMessage()
            ? null
            : expectant.getAndSet(null);
    if (observer == null) {
      return listener;
    }
    Stream stream = new Stream(call, listener);
    loop.execute(() -> {
      supersedeWith(stream);
      observer.opened();
    });
    Runnable ended =
        () -> {
          open.remove(stream);
          observer.ended();
        };
    return new SimpleForwardingServerCallListener<>(listener) {
      @Override
      public void onCancel() {
        loop.execute(ended);
        super.onCancel();
      }

      @Override
      public void onComplete() {
        loop.execute(ended);
        super.onComplete();
      }
    };
  }

  private void supersedeWith(Stream newest) {
    // The service stops sending, or the kubelet would rewrite its checkpoint once for each stream.
    open.forEach(idle -> idle.service().onCancel());
    if (open.size() >= MAX_OPEN) {
      open.forEach(idle -> idle.call().close(Status.OK, new Metadata()));
      open.clear();
    }
    open.add(newest);
  }
}
