package io.davit.skeleton;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnknownFieldSet;
import io.davit.core.PodView;
import io.davit.proto.eviction.Condition;
import io.davit.proto.eviction.ConditionType;
import io.davit.proto.eviction.DeletionOptions;
import io.davit.proto.eviction.Empty;
import io.davit.proto.eviction.EvictPod;
import io.davit.proto.eviction.EvictionRecord;
import io.davit.proto.eviction.GetEvictPodsRequest;
import io.davit.proto.eviction.GetEvictPodsResponse;
import io.davit.proto.eviction.GetTopEvictionPodsRequest;
import io.davit.proto.eviction.ThresholdMetResponse;
import io.davit.proto.eviction.ThresholdMetType;
import io.davit.proto.eviction.ThresholdOperator;
import io.davit.skeleton.EvictionCondition.Effect;
import io.davit.skeleton.internal.service.EvictionService;
import io.davit.testkit.EvictionClient;
import io.davit.testkit.FakeKatalyst;
import io.davit.testkit.PodBuilder;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.stub.MetadataUtils;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class EvictionPluginTest {
  private static final UnknownFieldSet FUTURE_FIELD =
      UnknownFieldSet.newBuilder().mergeVarintField(999, 1).build();
  private static final PodView WEB =
      PodView.of(PodBuilder.pod("web").build().bytes().concat(FUTURE_FIELD.toByteString()));
  private static final PodView DB = PodBuilder.pod("db").build();

  @TempDir Path dir;
  private Duration callTimeout = Duration.ofSeconds(8);
  private FakeKatalyst host;
  private PluginRegistrationWrapper wrapper;

  private abstract static class Named implements EvictionPlugin {
    @Override
    public String name() {
      return "test";
    }
  }

  private EvictionClient serve(EvictionPlugin plugin) {
    host = FakeKatalyst.start(dir);
    wrapper =
        PluginRegistrationWrapper.builder(plugin).pluginDir(dir).callTimeout(callTimeout).build();
    wrapper.start();
    return host.eviction("test");
  }

  @AfterEach
  void stop() {
    if (wrapper != null) {
      wrapper.close();
      host.close();
    }
  }

  @Test
  void aPluginThatImplementsNothingEvictsNothing() {
    EvictionClient client = serve(new Named() {});

    assertThat(client.evictPods(List.of(WEB))).isEmpty();
    assertThat(client.thresholdMet(List.of(WEB)).getMetType()).isEqualTo(ThresholdMetType.NOT_MET);
    assertThat(client.topEvictionPods(List.of(WEB), 1, "cpu")).isEmpty();
    assertThat(client.token()).isEmpty();
  }

  @Test
  void podsGoBackWholeAndUnknownFieldsDoNoHarm() {
    EvictionClient client =
        serve(
            new Named() {
              @Override
              public Evictions evictPods(List<PodView> pods) {
                return Evictions.of(
                        List.of(
                            Eviction.forced(pods.get(0), "old")
                                .withGracePeriod(Duration.ofMillis(1)),
                            Eviction.soft(pods.get(1), "idle")))
                    .withCondition(EvictionCondition.reclaimed("Busy", Effect.NO_SCHEDULE));
              }
            });

    GetEvictPodsResponse response =
        client
            .stub()
            .getEvictPods(
                GetEvictPodsRequest.newBuilder()
                    .addAllActivePods(List.of(WEB.bytes(), DB.bytes()))
                    .setUnknownFields(FUTURE_FIELD)
                    .build());

    EvictPod.Builder entry = EvictPod.newBuilder().setEvictionPluginName("test");
    assertThat(response.getEvictPodsList())
        .containsExactly(
            entry
                .clone()
                .setPod(WEB.bytes())
                .setReason("old")
                .setForceEvict(true)
                .setDeletionOptions(DeletionOptions.newBuilder().setGracePeriodSeconds(1))
                .build(),
            entry.clone().setPod(DB.bytes()).setReason("idle").build());
    assertThat(response.getCondition())
        .isEqualTo(
            Condition.newBuilder()
                .setConditionType(ConditionType.CNR_CONDITION)
                .setConditionName("Busy")
                .addEffects("reclaimed_cores/NoSchedule")
                .setMetCondition(true)
                .build());
  }

  @Test
  void answersBothTheOldEmptyThresholdRequestAndTheNewOne() {
    EvictionClient client =
        serve(
            new Named() {
              @Override
              public Threshold thresholdMet(List<PodView> pods) {
                return Threshold.hard("memory", 0.9, 0.8)
                    .withGracePeriod(Duration.ofSeconds(30))
                    .withCandidates(pods)
                    .withCondition(
                        EvictionCondition.node(
                            "Low", Effect.PREFER_NO_SCHEDULE, Effect.NO_EXECUTE));
              }
            });
    ThresholdMetResponse expected =
        ThresholdMetResponse.newBuilder()
            .setMetType(ThresholdMetType.HARD_MET)
            .setEvictionScope("memory")
            .setObservedValue(0.9)
            .setThresholdValue(0.8)
            .setThresholdOperator(ThresholdOperator.GREATER_THAN)
            .setGracePeriodSeconds(30)
            .setCondition(
                Condition.newBuilder()
                    .setConditionName("Low")
                    .addAllEffects(List.of("PreferNoSchedule", "NoExecute"))
                    .setMetCondition(true))
            .build();

    // With no pods, the request is no bytes at all, as Empty is.
    assertThat(client.thresholdMet(List.of())).isEqualTo(expected);
    assertThat(client.thresholdMet(List.of(WEB)))
        .isEqualTo(expected.toBuilder().addCandidatePods(WEB.bytes()).build());
  }

  @Test
  void passesOnTheWholeRequestForTopPods() {
    AtomicReference<TopPodsRequest> seen = new AtomicReference<>();
    EvictionRecord record = EvictionRecord.newBuilder().setUid(DB.uid()).setHasPdb(true).build();
    EvictionClient client =
        serve(
            new Named() {
              @Override
              public TopPods topEvictionPods(TopPodsRequest request) {
                seen.set(request);
                return TopPods.of(request.activePods()).withGracePeriod(Duration.ZERO);
              }
            });

    var response =
        client
            .stub()
            .getTopEvictionPods(
                GetTopEvictionPodsRequest.newBuilder()
                    .addActivePods(DB.bytes())
                    .setTopN(-1)
                    .setEvictionScope("cpu")
                    .addCandidateEvictionRecords(record)
                    .build());

    assertThat(seen)
        .hasValue(new TopPodsRequest(List.of(DB), Integer.MAX_VALUE, "cpu", List.of(record)));
    assertThat(response.getTargetPodsList()).containsExactly(DB.bytes());
    assertThat(response.hasDeletionOptions()).isTrue();
  }

  @Test
  void aThrowANullOrADamagedPodFailsTheWholeCall() {
    EvictionClient client =
        serve(
            new Named() {
              @Override
              public Evictions evictPods(List<PodView> pods) {
                throw new IllegalStateException("no metrics yet");
              }

              @Override
              public Threshold thresholdMet(List<PodView> pods) {
                return null;
              }
            });
    var damaged =
        GetEvictPodsRequest.newBuilder().addActivePods(ByteString.copyFromUtf8("{}")).build();

    assertThatThrownBy(() -> client.evictPods(List.of(WEB))).hasMessage("UNKNOWN: no metrics yet");
    assertThatThrownBy(() -> client.thresholdMet(List.of())).hasMessageContaining("returned null");
    assertThatThrownBy(() -> client.stub().getEvictPods(damaged))
        .hasMessageContaining("not a core/v1 Pod");
  }

  @Test
  void anExceptionThatCannotTellItsMessageIsLikeAnyOther() {
    EvictionClient client =
        serve(
            new Named() {
              @Override
              public Evictions evictPods(List<PodView> pods) {
                if (pods.isEmpty()) {
                  return Evictions.none();
                }
                throw new IllegalStateException() {
                  @Override
                  public String getMessage() {
                    throw new IllegalStateException("no message either");
                  }
                };
              }
            });

    assertThatThrownBy(() -> client.evictPods(List.of(WEB))).hasMessageStartingWith("UNKNOWN");
    assertThat(client.evictPods(List.of())).isEmpty();
  }

  @Test
  void theTokenComesWithTheCallsThatThePluginDoesNotImplement() {
    EvictionClient client =
        serve(
            new Named() {
              @Override
              public Threshold thresholdMet(List<PodView> pods) {
                return Threshold.notMet();
              }
            });
    AtomicReference<Metadata> headers = new AtomicReference<>();

    client
        .stub()
        .withInterceptors(
            MetadataUtils.newCaptureMetadataInterceptor(headers, new AtomicReference<>()))
        .getToken(Empty.getDefaultInstance());

    assertThat(headers.get().getAll(EvictionService.UNUSED_CALL))
        .map(MethodDescriptor::extractBareMethodName)
        .containsExactly("GetEvictPods", "GetTopEvictionPods");
  }

  @Test
  void aSlowPluginGivesAnErrorAndNoPods() {
    callTimeout = Duration.ofMillis(100);
    EvictionClient client =
        serve(
            new Named() {
              @Override
              public Evictions evictPods(List<PodView> pods) {
                try {
                  new CountDownLatch(1).await();
                } catch (InterruptedException e) {
                  Thread.currentThread().interrupt();
                }
                return Evictions.of(List.of(Eviction.forced(pods.get(0), "too late")));
              }
            });

    assertThatThrownBy(() -> client.evictPods(List.of(WEB)))
        .hasMessage("DEADLINE_EXCEEDED: evictPods of test did not return within 100ms");
  }

  @Test
  void answersRefuseWhatAHostWould() {
    Duration negative = Duration.ofSeconds(-1);

    assertThatIllegalArgumentException()
        .isThrownBy(() -> Eviction.forced(WEB, "").withGracePeriod(negative));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> TopPods.of(List.of()).withGracePeriod(negative));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Threshold.soft("cpu", 2, 1).withGracePeriod(negative));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> EvictionCondition.node("a/b", Effect.NO_SCHEDULE))
        .withMessageStartingWith("condition name \"a/b\" must be");
    assertThatIllegalArgumentException().isThrownBy(() -> EvictionCondition.node("Low"));
  }
}
