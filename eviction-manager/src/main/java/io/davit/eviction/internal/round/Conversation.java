package io.davit.eviction.internal.round;

import com.google.protobuf.MessageLite;
import io.davit.core.internal.discovery.PluginConnection;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.grpc.Transport;
import io.davit.core.internal.text.Errors;
import io.davit.eviction.internal.kill.Candidate;
import io.davit.proto.eviction.EvictionPluginGrpc;
import io.davit.proto.eviction.GetTopEvictionPodsRequest;
import io.davit.proto.eviction.ThresholdMetResponse;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** The calls of one round to one plugin, in turn. A failed call does not skip the next. */
final class Conversation {
  private final EvictionEndpoint.Services services;
  private final PluginConnection connection;
  private final UnusedCalls unused;
  private final OfferedPods offer;
  private final Predicate<@Nullable ThresholdMetResponse> confirms;
  private final Consumer<PluginResponse> done;
  private final PluginResponse response;
  private OfferedPods narrowed;

  /** What the last GetTopEvictionPods named; null if it failed. */
  private @Nullable List<Candidate> named;

  Conversation(
      EvictionEndpoint.Services services,
      PluginConnection connection,
      UnusedCalls unused,
      OfferedPods offer,
      Predicate<@Nullable ThresholdMetResponse> confirms,
      Consumer<PluginResponse> done) {
    this.services = services;
    this.connection = connection;
    this.unused = unused;
    this.offer = offer;
    this.confirms = confirms;
    this.done = done;
    response = new PluginResponse(connection.name());
    narrowed = offer;
  }

  void begin() {
    call(
        EvictionPluginGrpc.getGetEvictPodsMethod(),
        offer.evictRequest,
        answer -> response.take(answer, offer),
        this::askForThreshold);
  }

  private void askForThreshold() {
    call(
        EvictionPluginGrpc.getThresholdMetMethod(),
        offer.thresholdRequest,
        answer -> narrowed = response.take(answer, offer),
        () -> {
          response.confirmed = confirms.test(response.threshold);
          if (response.confirmed) {
            services.relief().prepare(narrowed.candidates(), this::askForRelief);
          } else {
            done.accept(response);
          }
        });
  }

  /** Pods that could not go lately are offered only if the plugin names none of the others. */
  private void askForRelief(ReliefOffers.Offer relief) {
    askForTopPods(
        relief.open(),
        relief,
        () -> {
          if (named != null && named.isEmpty() && !relief.blocked().isEmpty()) {
            askForTopPods(relief.blocked(), relief, () -> finish(relief));
          } else {
            finish(relief);
          }
        });
  }

  private void askForTopPods(List<Candidate> pods, ReliefOffers.Offer relief, Runnable next) {
    named = null;
    call(
        EvictionPluginGrpc.getGetTopEvictionPodsMethod(),
        GetTopEvictionPodsRequest.newBuilder()
            .addAllActivePods(OfferedPods.bytes(pods))
            .setTopN(response.isHard() ? 1 : 0)
            .setEvictionScope(Objects.requireNonNull(response.threshold).getEvictionScope())
            .addAllCandidateEvictionRecords(relief.records())
            .build(),
        answer -> named = response.take(answer, narrowed),
        next);
  }

  private void finish(ReliefOffers.Offer relief) {
    if (named != null && !Collections.disjoint(Set.copyOf(uids(named)), uids(relief.open()))) {
      response.passedOver.addAll(uids(relief.blocked()));
    } else if (named != null) {
      response.problems.add(
          "its %s is met, and nothing can be evicted: it names %s"
              .formatted(
                  response.thresholdName(),
                  named.isEmpty()
                      ? "no pod"
                      : "only " + named.get(0).pod() + (named.size() > 1 ? " and the like" : "")));
    }
    done.accept(response);
  }

  private static List<String> uids(List<Candidate> pods) {
    return pods.stream().map(Candidate::uid).toList();
  }

  private <Q extends MessageLite, R> void call(
      MethodDescriptor<Q, R> method, Q request, Consumer<R> take, Runnable next) {
    services
        .loop()
        .then(
            unused.answer(method, () -> services.transfers().call(connection, method, request)),
            (answer, error) -> {
              try {
                if (error == null) {
                  take.accept(answer);
                } else {
                  unused.failed(method, error);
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
    response.problems.add(rpc + " " + outcome + ": " + why);
    services.metrics().count("eviction_plugin_" + outcome, "name", response.plugin, "method", rpc);
  }

  private static String explain(Throwable error, int requestBytes) {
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
