package io.davit.skeleton.internal.warmup;

import com.google.protobuf.MessageLite;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.CallGuard;
import io.davit.core.internal.concurrent.Futures;
import io.davit.skeleton.internal.PluginService;
import io.davit.skeleton.internal.PluginTimings;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.ServerCall;
import io.grpc.ServerMethodDefinition;
import io.grpc.ServerServiceDefinition;
import io.grpc.Status;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Calls each method of a service once, so that no host waits for classes to load. The service is a
 * second one, around a stand-in, so none of the author's code runs.
 */
public final class WarmUp {
  private static final Logger log = LoggerFactory.getLogger(WarmUp.class);
  // Not the author's periods, which may be too short for a cold JVM.
  private static final PluginTimings TIMINGS =
      new PluginTimings(Duration.ofMinutes(1), Duration.ofMinutes(1));

  /** A method that has no request here gets an empty one. */
  public record Script(PluginService standIn, Map<MethodDescriptor<?, ?>, MessageLite> requests) {}

  private final ComponentRuntime runtime;
  private final Function<PluginTimings, Script> script;
  private @Nullable CompletableFuture<Boolean> outcome;

  public WarmUp(ComponentRuntime runtime, Function<PluginTimings, Script> script) {
    this.runtime = runtime;
    this.script = script;
  }

  /** Says whether every call was answered. It never fails, since a cold plugin still works. */
  public synchronized CompletableFuture<Boolean> once() {
    if (outcome == null) {
      outcome =
          runtime
              .loop()
              .blocking(() -> play(script.apply(TIMINGS)))
              .exceptionally(error -> {
                log.debug("cannot warm up", error);
                return false;
              });
    }
    return outcome;
  }

  private static boolean play(Script script) {
    PluginService standIn = script.standIn();
    try {
      Futures.await(standIn.open(), TIMINGS.callTimeout());
      for (ServerServiceDefinition service : standIn.services()) {
        for (ServerMethodDefinition<?, ?> method : service.getMethods()) {
          call(method, request(script, method.getMethodDescriptor()));
        }
      }
      return true;
    } finally {
      standIn.close();
      standIn.guards().forEach(CallGuard::close);
    }
  }

  private static byte[] request(Script script, MethodDescriptor<?, ?> method) {
    for (var sample : script.requests().entrySet()) {
      if (sample.getKey().getFullMethodName().equals(method.getFullMethodName())) {
        return sample.getValue().toByteArray();
      }
    }
    return new byte[0];
  }

  private static <Q, R> void call(ServerMethodDefinition<Q, R> method, byte[] request) {
    Call<Q, R> call = new Call<>(method.getMethodDescriptor());
    ServerCall.Listener<Q> listener = method.getServerCallHandler().startCall(call, new Metadata());
    listener.onMessage(call.method.parseRequest(new ByteArrayInputStream(request)));
    Futures.await(call.answered, TIMINGS.callTimeout());
    listener.onCancel();
  }

  /** Encodes the first answer, and drops it. */
  private static final class Call<Q, R> extends ServerCall<Q, R> {
    final CompletableFuture<Long> answered = new CompletableFuture<>();
    final MethodDescriptor<Q, R> method;

    Call(MethodDescriptor<Q, R> method) {
      this.method = method;
    }

    @Override
    public void sendMessage(R message) {
      try {
        answered.complete(
            method.streamResponse(message).transferTo(OutputStream.nullOutputStream()));
      } catch (IOException e) {
        answered.completeExceptionally(e);
      }
    }

    @Override
    public void close(Status status, Metadata trailers) {
      if (!status.isOk()) {
        answered.completeExceptionally(status.asRuntimeException());
      }
    }

    @Override
    public void request(int messages) {}

    @Override
    public void sendHeaders(Metadata headers) {}

    @Override
    public boolean isCancelled() {
      return false;
    }

    @Override
    public MethodDescriptor<Q, R> getMethodDescriptor() {
      return method;
    }
  }
}
