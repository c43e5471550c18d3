package io.davit.kube.internal.watch;

import static com.google.protobuf.ByteString.copyFromUtf8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import com.google.protobuf.ByteString;
import io.davit.core.PodView;
import io.davit.kube.internal.http.Encoding;
import io.davit.kube.internal.http.JsonEncoding;
import io.davit.kube.internal.http.ProtobufEncoding;
import io.davit.testkit.PodBuilder;
import java.io.IOException;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.function.Function;
import org.junit.jupiter.api.Test;

class EncodingTest {
  private static final ByteString POD =
      PodBuilder.pod("a").uid("u").resourceVersion("7").build().bytes();
  private static final ByteString JSON_EVENT =
      copyFromUtf8(
          "{\"type\":\"ADDED\",\"object\":{\"metadata\":{\"name\":\"a\",\"resourceVersion\":\"7\"}}}\n");

  private static ByteString field(int number, ByteString value) {
    assertThat(value.size()).isLessThan(128);
    return ByteString.copyFrom(new byte[] {(byte) (number << 3 | 2), (byte) value.size()})
        .concat(value);
  }

  private static ByteString protobufEvent() {
    ByteString object = copyFromUtf8("k8s\0").concat(field(2, POD));
    ByteString event = field(1, copyFromUtf8("ADDED")).concat(field(2, field(1, object)));
    return ByteString.copyFrom(new byte[] {0, 0, 0, (byte) event.size()}).concat(event);
  }

  @Test
  void findsTheEndOfAnEventHoweverItWasCut() {
    assertFraming(JsonEncoding.INSTANCE, JSON_EVENT);
    assertFraming(ProtobufEncoding.INSTANCE, protobufEvent());
  }

  private static void assertFraming(Encoding<?> encoding, ByteString event) {
    for (int cut = 0; cut < event.size(); cut++) {
      assertThat(encoding.eventSize(event.substring(0, cut), 0)).isEqualTo(-1);
      assertThat(encoding.eventSize(event.concat(event), cut)).isEqualTo(event.size());
    }
  }

  @Test
  void anotherAnswerIsNeverTakenForAnEmptyList() {
    for (String body : List.of("", "{}", "<html>", "{\"kind\":\"Status\"}")) {
      assertThatIOException().isThrownBy(() -> JsonEncoding.INSTANCE.listing(copyFromUtf8(body)));
      assertThatIOException()
          .isThrownBy(() -> ProtobufEncoding.INSTANCE.listing(copyFromUtf8(body)));
    }
  }

  @Test
  void aDamagedPodInAListIsSetAsideAndTheOthersStay() {
    var store = new ObjectStore<>("pods", ProtobufEncoding.INSTANCE, PodView::of, () -> {});

    store.putAll(List.of(POD.substring(0, 5), POD), new HashSet<>());

    assertThat(store.items()).containsOnlyKeys("default/a");
    assertThat(store.undecodable()).containsOnlyKeys("(name unreadable)");
  }

  @Test
  void damagedEventsAreAppliedOrFailWithAnIoException() {
    fuzz(JsonEncoding.INSTANCE, JsonEncoding::object, JSON_EVENT);
    fuzz(ProtobufEncoding.INSTANCE, PodView::of, protobufEvent());
  }

  private static <R, T> void fuzz(Encoding<R> encoding, Function<R, T> decoder, ByteString event) {
    var store = new ObjectStore<>("things", encoding, decoder, () -> {});
    Random random = new Random(36);
    int applied = 0;
    int refused = 0;
    for (int i = 0; i < 3000; i++) {
      byte[] bytes = event.toByteArray();
      for (int changes = random.nextInt(3); changes >= 0; changes--) {
        bytes[random.nextInt(bytes.length)] = (byte) random.nextInt();
      }
      ByteString stream = ByteString.copyFrom(bytes);
      int size = encoding.eventSize(stream, 0);
      try {
        if (size >= 0) {
          store.apply(encoding.event(stream.substring(0, size)));
          applied++;
        }
      } catch (IOException e) {
        refused++;
      }
    }
    assertThat(applied).isPositive();
    assertThat(refused).isPositive();
  }
}
