package io.davit.core.internal.grpc;

import com.google.common.base.CaseFormat;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.internal.concurrent.CallGuard;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.text.Errors;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientCall;
import io.grpc.Deadline;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.ServerCall;
import io.grpc.ServerCallHandler;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * gRPC without observers. Handlers and callbacks run on the I/O thread, so they must not block; use
 * a {@link CallGuard} or {@link io.davit.core.internal.concurrent.EventLoop#then} to leave it.
 */
public final class Rpc {
  private Rpc() {}

  /** A method that users' code answers. */
  public interface Body<Q, R> {
    R apply(Q request) throws Exception;
  }

  /** A method that runs users' code, behind the guard's deadline and limits. */
  public static <Q, R> ServerCallHandler<Q, R> guarded(CallGuard guard, Body<Q, R> body) {
    return async(request -> guard.call(() -> body.apply(request)));
  }

  /** A method that our own code answers at once, on the I/O thread. */
  public static <Q, R> ServerCallHandler<Q, R> direct(Function<Q, R> body) {
    return async(request -> CompletableFuture.completedFuture(body.apply(request)));
  }

  /** A method whose answer comes later, from any thread. */
  public static <Q, R> ServerCallHandler<Q, R> async(Function<Q, CompletableFuture<R>> body) {
    return (call, headers) -> {
      call.request(1);
      return new ServerCall.Listener<Q>() {
        private boolean asked;

        @Override
        public void onMessage(Q request) {
          asked = true;
          try {
            Futures.whenDone(
                body.apply(request), (response, error) -> answer(call, response, error));
          } catch (RuntimeException e) {
            call.close(status(e), new Metadata());
          }
        }

        @Override
        public void onHalfClose() {
          if (!asked) {
            call.close(Status.INTERNAL.withDescription("the call has no request"), new Metadata());
          }
        }
      };
    };
  }

  private static <R> void answer(ServerCall<?, R> call, R response, @Nullable Throwable error) {
    try {
      if (error == null) {
        call.sendHeaders(new Metadata());
        call.sendMessage(response);
      }
      call.close(error == null ? Status.OK : status(error), new Metadata());
    } catch (RejectedExecutionException closed) {
      // The transport has closed, and with it the connection that the answer was for.
    }
  }

  /** The one place where a failure becomes a gRPC status. */
  public static Status status(Throwable error) {
    Throwable cause = Errors.printable(Errors.unwrap(error));
    if (cause instanceof StatusRuntimeException rpc && !rpc.getStatus().isOk()) {
      return rpc.getStatus();
    }
    Status status = Status.UNKNOWN;
    if (cause instanceof TimeoutException) {
      status = Status.DEADLINE_EXCEEDED;
    } else if (cause instanceof RejectedExecutionException) {
      status = Status.RESOURCE_EXHAUSTED;
    }
    return status.withDescription(Errors.describe(cause));
  }

  /** The status code as Go spells it, such as {@code Unavailable}, for Katalyst's metric tags. */
  public static String goCode(Throwable error) {
    Status.Code code = status(error).getCode();
    return code == Status.Code.CANCELLED
        ? "Canceled"
        : CaseFormat.UPPER_UNDERSCORE.to(CaseFormat.UPPER_CAMEL, code.name());
  }

  /** A unary call. It fails with a {@link StatusRuntimeException}; its deadline is in real time. */
  public static <Q, R> CompletableFuture<R> call(
      Channel channel, MethodDescriptor<Q, R> method, Q request, Duration timeout) {
    CompletableFuture<R> result = new CompletableFuture<>();
    AtomicReference<R> response = new AtomicReference<>();
    Deadline deadline = Deadline.after(timeout.toNanos(), TimeUnit.NANOSECONDS);
    start(
        channel.newCall(method, CallOptions.DEFAULT.withDeadline(deadline)),
        request,
        response::set,
        status -> {
          if (status.getCode() == Status.Code.DEADLINE_EXCEEDED && deadline.isExpired()) {
            // gRPC's own words are of name resolution and load balancing.
            result.completeExceptionally(
                Status.DEADLINE_EXCEEDED
                    .withDescription("no answer within " + Errors.describe(timeout))
                    .asRuntimeException());
          } else if (!status.isOk()) {
            result.completeExceptionally(status.asRuntimeException());
          } else if (response.get() == null) {
            result.completeExceptionally(
                Status.INTERNAL.withDescription("the call has no response").asRuntimeException());
          } else {
            result.complete(response.get());
          }
        });
    return result;
  }

  /** A server stream. {@code onEnd} is called once, also after a clean end or a cancellation. */
  @CanIgnoreReturnValue
  public static <Q, R> Cancellable stream(
      Channel channel,
      MethodDescriptor<Q, R> method,
      Q request,
      Consumer<R> onMessage,
      Consumer<Status> onEnd) {
    ClientCall<Q, R> call = channel.newCall(method, CallOptions.DEFAULT);
    start(call, request, onMessage, onEnd);
    return () -> call.cancel("no longer wanted", null);
  }

  private static <Q, R> void start(
      ClientCall<Q, R> call, Q request, Consumer<R> onMessage, Consumer<Status> onEnd) {
    call.start(
        new ClientCall.Listener<R>() {
          @Override
          public void onMessage(R message) {
            onMessage.accept(message);
            call.request(1);
          }

          @Override
          public void onClose(Status status, Metadata trailers) {
            onEnd.accept(status);
          }
        },
        new Metadata());
    call.request(2);
    call.sendMessage(request);
    call.halfClose();
  }
}
