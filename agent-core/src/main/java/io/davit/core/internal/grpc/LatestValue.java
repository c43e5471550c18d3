package io.davit.core.internal.grpc;

import io.davit.core.internal.concurrent.Cancellable;
import io.grpc.Metadata;
import io.grpc.ServerCall;
import io.grpc.ServerCallHandler;
import io.grpc.Status;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * A server stream of whole snapshots. A new subscriber gets the current one, and a slow subscriber
 * skips to the newest, so at most one waits. Safe for any thread; nothing blocks.
 */
public final class LatestValue<T> {
  private final List<Subscriber<?>> subscribers = new CopyOnWriteArrayList<>();
  private final List<Runnable> observers = new CopyOnWriteArrayList<>();
  private final AtomicReference<@Nullable T> value = new AtomicReference<>();

  /** Sends the snapshot to every stream that does not already have this very instance. */
  public void set(T snapshot) {
    value.set(snapshot);
    subscribers.forEach(Subscriber::flush);
  }

  /** Forgets the snapshot, so that new streams wait for the next one. */
  public void clear() {
    value.set(null);
  }

  public Optional<T> get() {
    return Optional.ofNullable(value.get());
  }

  public int subscribers() {
    return subscribers.size();
  }

  /** Calls the observer, on any thread, whenever a stream opens or ends. It must not block. */
  public Cancellable observe(Runnable observer) {
    observers.add(observer);
    return () -> observers.remove(observer);
  }

  /** Ends the streams that are open now. */
  public void endStreams(Status status) {
    subscribers.forEach(subscriber -> subscriber.end(status));
  }

  public <Q> ServerCallHandler<Q, T> handler() {
    return (call, headers) -> {
      call.request(1);
      return new Subscriber<>(call);
    };
  }

  private final class Subscriber<Q> extends ServerCall.Listener<Q> {
    private final ServerCall<Q, T> call;
    private @Nullable T sent;
    private boolean open;

    Subscriber(ServerCall<Q, T> call) {
      this.call = call;
    }

    @Override
    public void onMessage(Q request) {
      synchronized (this) {
        call.sendHeaders(new Metadata());
        open = true;
      }
      subscribers.add(this);
      flush();
      observers.forEach(Runnable::run);
    }

    @Override
    public void onReady() {
      flush();
    }

    @Override
    public void onCancel() {
      synchronized (this) {
        open = false;
      }
      leave();
    }

    @SuppressWarnings("ReferenceEquality") // comparing contents is the publisher's choice
    synchronized void flush() {
      T newest = value.get();
      if (open && newest != null && newest != sent && call.isReady()) {
        sent = newest;
        call.sendMessage(newest);
      }
    }

    void end(Status status) {
      synchronized (this) {
        if (open) {
          open = false;
          call.close(status, new Metadata());
        }
      }
      leave();
    }

    private void leave() {
      if (subscribers.remove(this)) {
        observers.forEach(Runnable::run);
      }
    }
  }
}
