package io.davit.eviction;

import com.google.protobuf.MessageLite;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.discovery.PluginConnection;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.grpc.Transport;
import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.text.Errors;
import io.davit.proto.eviction.EvictionPluginGrpc;
import io.davit.proto.eviction.ThresholdMetResponse;
import io.davit.proto.eviction.ThresholdMetType;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import java.time.Duration;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The calls of a round to one instance of a plugin, and its threshold timer. Loop only. */
final class EvictionEndpoint {
  private static final Logger log = LoggerFactory.getLogger(EvictionEndpoint.class);

  private final ComponentRuntime runtime;
  private final PluginConnection connection;
  private final Duration callTimeout;
  private final FailureState outage;
  private @Nullable Long metSinceNanos;
  private boolean busy;

  EvictionEndpoint(ComponentRuntime runtime, PluginConnection connection, Duration callTimeout) {
    this.runtime = runtime;
    this.connection = connection;
    this.callTimeout = callTimeout;
    this.outage = new FailureState(log, "eviction plugin " + connection.name());
  }

  /** Whether it has yet to finish an earlier round. */
  boolean isBusy() {
    return busy;
  }

  Optional<String> problem() {
    return outage.problem();
  }

  /** A threshold must be met in every round, so a round that was left out restarts its period. */
  void missedRound() {
    metSinceNanos = null;
  }

  /** Makes the round's calls in turn. {@code done} runs once, also if every call fails. */
  void ask(Offer offer, Consumer<Answer> done) {
    busy = true;
    runtime.metrics().count("eviction_plugin_called", "name", connection.name());
    new Conversation(offer, done).askForPods();
  }

  private final class Conversation {
    private final Answer answer = new Answer(connection.name());
    private final Offer offer;
    private final Consumer<Answer> done;
    private Optional<Offer> underPressure = Optional.empty();
    private ThresholdMetResponse threshold = ThresholdMetResponse.getDefaultInstance();

    Conversation(Offer offer, Consumer<Answer> done) {
      this.offer = offer;
      this.done = done;
    }

    void askForPods() {
      call(
          EvictionPluginGrpc.getGetEvictPodsMethod(),
          offer.evictRequest(),
          response -> answer.take(response, offer),
          this::askForThreshold);
    }

    private void askForThreshold() {
      call(
          EvictionPluginGrpc.getThresholdMetMethod(),
          offer.thresholdRequest(),
          response -> {
            underPressure = answer.take(response, offer);
            threshold = response;
          },
          this::askForTopPods);
    }

    private void askForTopPods() {
      if (!isConfirmed()) {
        finish();
        return;
      }
      Offer narrowed = underPressure.orElseThrow();
      int topN = threshold.getMetType() == ThresholdMetType.HARD_MET ? 1 : 0;
      call(
          EvictionPluginGrpc.getGetTopEvictionPodsMethod(),
          narrowed.topRequest(topN, threshold.getEvictionScope()),
          response -> answer.take(response, narrowed, threshold),
          this::finish);
    }

    private boolean isConfirmed() {
      if (underPressure.isEmpty()) {
        metSinceNanos = null;
        return false;
      }
      long now = runtime.loop().nanoTime();
      if (metSinceNanos == null) {
        metSinceNanos = now;
      }
      return Duration.ofNanos(now - metSinceNanos).toSeconds() >= threshold.getGracePeriodSeconds();
    }

    private void finish() {
      busy = false;
      if (answer.problems.isEmpty()) {
        outage.end();
      } else if (!connection.isClosed()) {
        outage.fail("eviction plugin " + answer.plugin + ": " + String.join("; ", answer.problems));
      }
      done.accept(answer);
    }

    private <Q extends MessageLite, R> void call(
        MethodDescriptor<Q, R> method, Q request, Consumer<R> take, Runnable next) {
      runtime
          .loop()
          .then(
              Rpc.call(connection.channel(), method, request, callTimeout),
              (response, error) -> {
                try {
                  if (error == null) {
                    take.accept(response);
                  } else {
                    failed(method, "failed", explain(error, request.getSerializedSize()));
                  }
                } catch (IllegalArgumentException e) {
                  failed(method, "refused", Errors.describe(e));
                } finally {
                  next.run();
                }
              });
    }

    private void failed(MethodDescriptor<?, ?> method, String outcome, String why) {
      String rpc = String.valueOf(method.getBareMethodName());
      answer.problems.add(rpc + " " + outcome + ": " + why);
      runtime.metrics().count("eviction_plugin_" + outcome, "name", answer.plugin, "method", rpc);
    }

    private String explain(Throwable error, int requestBytes) {
      Status.Code code = Rpc.status(error).getCode();
      // A server that stops reading may reset the stream before its status gets through.
      boolean tooLarge =
          requestBytes > Transport.GO_MAX_MESSAGE_BYTES
              && (code == Status.Code.RESOURCE_EXHAUSTED || code == Status.Code.CANCELLED);
      return tooLarge
          ? "the pods come to "
              + requestBytes
              + " bytes, over the 4 MiB that a Go plugin takes unless it sets grpc.MaxRecvMsgSize: "
              + Errors.describe(error)
          : Errors.describe(error);
    }
  }
}
