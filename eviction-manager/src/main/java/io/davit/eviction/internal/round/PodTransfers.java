package io.davit.eviction.internal.round;

import com.google.protobuf.MessageLite;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.discovery.PluginConnection;
import io.davit.core.internal.grpc.Rpc;
import io.davit.proto.eviction.Empty;
import io.davit.proto.eviction.EvictionPluginGrpc;
import io.davit.proto.eviction.GetTokenResponse;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientCall;
import io.grpc.ClientInterceptor;
import io.grpc.ClientInterceptors;
import io.grpc.ForwardingClientCall.SimpleForwardingClientCall;
import io.grpc.ForwardingClientCallListener.SimpleForwardingClientCallListener;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Collections;
import java.util.Queue;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Calls that carry pods. gRPC copies a request whole, so large requests take turns. A turn ends
 * when the request has been written, not when it is answered, so a plugin that thinks long holds
 * nobody up.
 *
 * <p>The copy stays until the plugin has read it, even if the call is cancelled. So once a plugin
 * has failed to read, it must answer a small call before it is sent pods again. For a while all
 * others must too, since they may share its process. Loop only.
 */
public final class PodTransfers {
  private static final int SMALL_BYTES = 128 << 10;
  private static final long SHARED_BYTES = 8 << 20;
  private static final Duration LONGEST_TURN = Duration.ofSeconds(2);
  private static final Duration WARY_PERIOD = Duration.ofMinutes(1);

  /** It runs none of a plugin's code, and a refusal shows as well as an answer that it reads. */
  private static final MethodDescriptor<Empty, GetTokenResponse> PROBE =
      EvictionPluginGrpc.getGetTokenMethod().toBuilder()
          .setFullMethodName("davit.Probe/Read")
          .build();

  private final EventLoop loop;
  private final Duration timeout;
  private final Queue<Turn<?, ?>> waiting = new ArrayDeque<>();
  private final Set<PluginConnection> notReading = Collections.newSetFromMap(new WeakHashMap<>());
  private long bytesInTurn;
  private @Nullable Long overdueNanos;

  /** The time-out counts from the start of a call's turn. */
  public PodTransfers(EventLoop loop, Duration timeout) {
    this.loop = loop;
    this.timeout = timeout;
  }

  <Q extends MessageLite, R> CompletableFuture<R> call(
      PluginConnection connection, MethodDescriptor<Q, R> method, Q request) {
    loop.check();
    // A plugin in this process is handed the request itself.
    if (connection.socket().isEmpty()) {
      return Rpc.call(connection.channel(), method, request, timeout);
    }
    Turn<Q, R> turn = new Turn<>(connection, method, request);
    boolean wary = overdueNanos != null && loop.nanoTime() - overdueNanos < WARY_PERIOD.toNanos();
    if (wary || notReading.contains(connection)) {
      turn.probe();
    } else {
      turn.enqueue();
    }
    return turn.result;
  }

  /** One turn always fits, however large. */
  private void advance() {
    while (!waiting.isEmpty()
        && (bytesInTurn == 0 || bytesInTurn + waiting.element().bytes() <= SHARED_BYTES)) {
      waiting.remove().begin();
    }
  }

  private final class Turn<Q extends MessageLite, R> implements ClientInterceptor {
    private final PluginConnection connection;
    private final MethodDescriptor<Q, R> method;
    private final Q request;
    private final CompletableFuture<R> result = new CompletableFuture<>();
    private @Nullable ClientCall<?, ?> call;
    private Cancellable timer = Cancellable.NONE;
    private boolean sent;
    private boolean ended;

    Turn(PluginConnection connection, MethodDescriptor<Q, R> method, Q request) {
      this.connection = connection;
      this.method = method;
      this.request = request;
    }

    int bytes() {
      return request.getSerializedSize();
    }

    void probe() {
      loop.then(
          Rpc.call(connection.channel(), PROBE, Empty.getDefaultInstance(), timeout),
          (_, error) -> {
            if (error != null && isLate(error)) {
              notReading.add(connection);
              result.completeExceptionally(error);
            } else {
              notReading.remove(connection);
              enqueue();
            }
          });
    }

    void enqueue() {
      if (bytes() <= SMALL_BYTES) {
        send(connection.channel());
      } else {
        waiting.add(this);
        advance();
      }
    }

    void begin() {
      bytesInTurn += bytes();
      timer = loop.schedule(LONGEST_TURN, this::overdue);
      send(ClientInterceptors.intercept(connection.channel(), this));
    }

    private void send(Channel channel) {
      loop.then(
          Rpc.call(channel, method, request, timeout),
          (answer, error) -> {
            end();
            if (error == null) {
              result.complete(answer);
              return;
            }
            if (isLate(error)) {
              notReading.add(connection);
            }
            result.completeExceptionally(error);
          });
    }

    private static boolean isLate(Throwable error) {
      return Rpc.status(error).getCode() == Status.Code.DEADLINE_EXCEEDED;
    }

    private void overdue() {
      overdueNanos = loop.nanoTime();
      waiting.forEach(Turn::probe);
      waiting.clear();
      end();
    }

    private void endIfWritten() {
      if (!sent && call != null && call.isReady()) {
        sent = true;
        call.halfClose();
        end();
      }
    }

    private void end() {
      if (call != null && !ended) {
        ended = true;
        timer.cancel();
        bytesInTurn -= bytes();
        loop.execute(PodTransfers.this::advance);
      }
    }

    /** gRPC tells that a request has been written only to an open stream of requests. */
    @Override
    public <I, O> ClientCall<I, O> interceptCall(
        MethodDescriptor<I, O> unary, CallOptions options, Channel next) {
      ClientCall<I, O> stream =
          next.newCall(
              unary.toBuilder().setType(MethodDescriptor.MethodType.CLIENT_STREAMING).build(),
              options);
      call = stream;
      return new SimpleForwardingClientCall<>(stream) {
        @Override
        public void start(Listener<O> listener, Metadata headers) {
          super.start(
              new SimpleForwardingClientCallListener<>(listener) {
                @Override
                public void onReady() {
                  loop.execute(Turn.this::endIfWritten);
                }
              },
              headers);
        }

        @Override
        public void halfClose() {
          endIfWritten();
        }
      };
    }
  }
}
