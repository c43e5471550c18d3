package io.davit.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.base.Splitter;
import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.UnknownFieldSet;
import io.davit.core.PodView.Container;
import io.davit.core.PodView.ContainerState;
import io.davit.core.PodView.ContainerStatus;
import io.davit.core.PodView.OwnerReference;
import java.io.IOException;
import java.io.InputStream;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Function;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

class PodViewTest {
  private static final List<Function<PodView, Object>> ACCESSORS =
      List.of(
          PodView::uid,
          PodView::toString,
          PodView::resourceVersion,
          PodView::creationTime,
          PodView::deletionTime,
          PodView::labels,
          pod -> pod.label("app"),
          PodView::annotations,
          pod -> pod.annotation("example.com/note"),
          PodView::ownerReferences,
          PodView::nodeName,
          PodView::priority,
          PodView::priorityClassName,
          PodView::terminationGracePeriodSeconds,
          PodView::containers,
          PodView::initContainers,
          PodView::phase,
          PodView::qosClass,
          PodView::startTime,
          PodView::containerStatuses,
          PodView::initContainerStatuses);

  /** A running pod, as kube-apiserver 1.34 served it. */
  private static ByteString real;

  @BeforeAll
  static void readPod() throws IOException {
    try (InputStream in = PodViewTest.class.getResourceAsStream("running-pod.pb")) {
      real = ByteString.readFrom(in);
    }
  }

  @Test
  void readsTheMetadataOfARealPod() {
    PodView pod = PodView.of(real);

    assertThat(pod.bytes()).isSameAs(real);
    assertThat(pod).hasToString("default/web");
    assertThat(pod.uid()).isEqualTo("7e6dbaed-01e3-43bf-972f-4b83b14f5ab6");
    assertThat(pod.resourceVersion()).isEqualTo("230");
    assertThat(pod.creationTime()).contains(Instant.parse("2027-01-02T12:57:04Z"));
    assertThat(pod.deletionTime()).isEmpty();
    assertThat(pod.labels()).isEqualTo(Map.of("app", "web", "tier", "front"));
    assertThat(pod.label("tier")).contains("front");
    assertThat(pod.annotations()).hasSize(4).containsEntry("example.com/note", "naïve ✓");
    assertThat(pod.annotation("example.com/max-age-seconds")).contains("60");
    assertThat(pod.annotation("example.com/empty")).contains("");
    assertThat(pod.annotation("example.com/max-age")).isEmpty();
    assertThat(pod.ownerReferences())
        .containsExactly(
            new OwnerReference(
                "apps/v1", "ReplicaSet", "web-5d8", "7b1c9a52-0000-4000-8000-000000000001", true));
  }

  @Test
  void readsTheSpecAndStatusOfARealPod() {
    PodView pod = PodView.of(real);

    assertThat(pod.nodeName()).isEqualTo("node-1");
    assertThat(pod.priority()).isEqualTo(2_000_000_000);
    assertThat(pod.hasPriority()).isTrue();
    assertThat(pod.priorityClassName()).isEqualTo("system-cluster-critical");
    assertThat(pod.terminationGracePeriodSeconds()).hasValue(1);
    assertThat(pod.containers())
        .containsExactly(
            new Container(
                "app",
                "localhost/busybox:test",
                Map.of("cpu", Quantity.parse("0.1"), "memory", Quantity.parse("16Mi")),
                Map.of("cpu", Quantity.parse("1"), "memory", Quantity.parse("64Mi")),
                ""));
    assertThat(pod.initContainers()).map(Container::restartPolicy).containsExactly("", "Always");
    assertThat(pod.phase()).isEqualTo("Running");
    assertThat(pod.qosClass()).isEqualTo("Burstable");
    assertThat(pod.startTime()).contains(Instant.parse("2027-01-02T12:57:05Z"));
    assertThat(pod.containerStatuses())
        .containsExactly(
            new ContainerStatus(
                "app",
                "containerd://91780ee9f215a568b9b29c05ad33cdba79c8f7b5b17dad54816d2597a0864581",
                ContainerState.RUNNING,
                true,
                0));
    assertThat(pod.initContainerStatuses())
        .map(ContainerStatus::state)
        .containsExactly(ContainerState.TERMINATED, ContainerState.RUNNING);
  }

  @Test
  void aPodThatArrivedInPiecesReadsTheSame() {
    List<ByteString> pieces = new ArrayList<>();
    for (int at = 0; at < real.size(); at += 301) {
      pieces.add(real.substring(at, Math.min(at + 301, real.size())));
    }
    PodView pieced = PodView.of(ByteString.copyFrom(pieces));
    PodView whole = PodView.of(ByteString.copyFrom(real.toByteArray()));

    assertThat(pieced).isEqualTo(whole).hasSameHashCodeAs(whole);
    ACCESSORS.forEach(read -> assertThat(read.apply(pieced)).isEqualTo(read.apply(whole)));
  }

  @Test
  void absentFieldsReadAsEmpty() {
    PodView pod = PodView.of(ByteString.EMPTY);

    assertThat(pod.uid()).isEmpty();
    assertThat(pod.annotations()).isEmpty();
    assertThat(pod.creationTime()).isEmpty();
    assertThat(pod.priority()).isZero();
    assertThat(pod.hasPriority()).isFalse();
    assertThat(pod.terminationGracePeriodSeconds()).isEmpty();
    assertThat(pod.containers()).isEmpty();
  }

  @Test
  void repeatedMessagesMergeAndUnknownFieldsAreSkipped() {
    ByteString label = field(11, field(1, text("app")).concat(field(2, text("db"))));
    PodView pod =
        PodView.of(
            real.concat(field(999, text("new")))
                .concat(field(1, field(1, text("renamed")).concat(label))));

    assertThat(pod).hasToString("default/renamed");
    assertThat(pod.label("app")).contains("db");
    assertThat(pod.labels()).isEqualTo(Map.of("app", "db", "tier", "front"));
  }

  @Test
  void damageIsReportedByTheAccessorThatMeetsIt() {
    PodView pod = PodView.of(real.concat(field(3, ByteString.fromHex("0801"))));

    assertThat(pod.name()).isEqualTo("web");
    assertThatThrownBy(pod::phase)
        .isInstanceOf(MalformedPodException.class)
        .hasMessage("not a core/v1 Pod in protobuf form: field 1 has wire type 0");
  }

  @Test
  void refusesTruncatedPodsJsonAndEndlessNesting() {
    for (ByteString bytes :
        List.of(
            real.substring(0, real.size() - 1),
            text("{\"kind\":\"Pod\"}"),
            ByteString.fromHex("0affffffff07"),
            ByteString.fromHex("23".repeat(100_000)))) {
      assertThatThrownBy(() -> PodView.of(bytes)).isInstanceOf(MalformedPodException.class);
    }
  }

  @Test
  void mutatedPodsEitherReadAsProtobufReadsThemOrGiveTheOneException() {
    Random random = new Random(1);
    int refused = 0;
    int compared = 0;
    for (int i = 0; i < 3000; i++) {
      byte[] bytes = real.toByteArray();
      for (int changes = 1 + random.nextInt(12); changes > 0; changes--) {
        bytes[random.nextInt(bytes.length)] = (byte) random.nextInt();
      }
      ByteString mutated = ByteString.copyFrom(bytes);
      for (Function<PodView, Object> read : ACCESSORS) {
        try {
          assertThat(read.apply(PodView.of(mutated))).isNotNull();
        } catch (MalformedPodException e) {
          refused++;
        }
      }
      try {
        PodView pod = PodView.of(mutated);
        assertThat(List.of(pod.uid(), pod.nodeName(), pod.phase()))
            .containsExactly(
                oracle(mutated, "1.5"), oracle(mutated, "2.10"), oracle(mutated, "3.1"));
        assertThat(pod.label("app").orElse(null)).isEqualTo(pod.labels().get("app"));
        compared++;
      } catch (MalformedPodException e) {
        refused++;
      }
    }
    assertThat(refused).isGreaterThan(1000);
    assertThat(compared).isGreaterThan(1000);
  }

  /** The string at a path of field numbers, according to protobuf's own parser. */
  private static String oracle(ByteString pod, String path) {
    List<ByteString> values = List.of(pod);
    try {
      for (String number : Splitter.on('.').split(path)) {
        values =
            UnknownFieldSet.parseFrom(ByteString.copyFrom(values))
                .getField(Integer.parseInt(number))
                .getLengthDelimitedList();
      }
    } catch (InvalidProtocolBufferException e) {
      throw new AssertionError("the view read what protobuf refuses", e);
    }
    return values.isEmpty() ? "" : values.get(values.size() - 1).toStringUtf8();
  }

  private static ByteString text(String text) {
    return ByteString.copyFromUtf8(text);
  }

  private static ByteString field(int number, ByteString value) {
    return UnknownFieldSet.newBuilder()
        .mergeLengthDelimitedField(number, value)
        .build()
        .toByteString();
  }
}
