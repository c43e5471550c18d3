package io.davit.skeleton.internal.service;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import io.davit.core.PodView;
import io.davit.proto.eviction.EvictionPluginGrpc;
import io.davit.proto.eviction.GetTopEvictionPodsRequest;
import io.davit.skeleton.internal.service.PodRequests.Request;
import io.davit.testkit.PodBuilder;
import io.grpc.MethodDescriptor;
import io.grpc.StatusRuntimeException;
import java.io.ByteArrayInputStream;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

class PodRequestsTest {
  private static final MethodDescriptor<GetTopEvictionPodsRequest, ?> STANDARD =
      EvictionPluginGrpc.getGetTopEvictionPodsMethod();

  private final MethodDescriptor<Request<GetTopEvictionPodsRequest>, ?> method =
      PodRequests.of(STANDARD, new RecentPods());

  private GetTopEvictionPodsRequest parse(byte[] bytes) {
    var request = method.parseRequest(new ByteArrayInputStream(bytes));
    var whole = GetTopEvictionPodsRequest.newBuilder();
    request.leading().forEach(pod -> whole.addActivePods(ByteString.copyFrom(pod.bytes())));
    return whole.mergeFrom(request.rest()).build();
  }

  private List<PodView> send(PodView... pods) {
    var request = GetTopEvictionPodsRequest.newBuilder();
    List.of(pods).forEach(pod -> request.addActivePods(pod.bytes()));
    return method.parseRequest(request.build().toByteString().newInput()).pods(List.of());
  }

  private static PodView pod(String name, String note) {
    return PodBuilder.pod(name).uid(name).annotation("note", note).build();
  }

  @Test
  void aPodThatWasJustSeenIsTheSameObjectInAnyOrder() {
    List<PodView> first = send(pod("a", ""), pod("b", ""));
    send();

    List<PodView> second = send(pod("b", ""), pod("a", ""));

    assertThat(second.getFirst()).isSameAs(first.getLast());
    assertThat(second.getLast()).isSameAs(first.getFirst());
  }

  @Test
  void aChangeFarIntoAPodIsSeen() {
    for (int length : new int[] {5_000, 500_000}) {
      PodView before = pod("a", "x".repeat(length) + "1");
      PodView after = pod("a", "x".repeat(length) + "2");

      assertThat(send(before, after, before)).containsExactly(before, after, before);
    }
  }

  @Test
  void podsThatLeftAreForgotten() {
    PodView first = send(pod("a", "")).getFirst();
    for (int i = 0; i < 20; i++) {
      send(pod("b", ""));
    }

    assertThat(send(pod("a", "")).getFirst()).isEqualTo(first).isNotSameAs(first);
  }

  private static byte[] fieldsInAnyOrder(Random random) {
    ByteString bytes = ByteString.EMPTY;
    for (int i = random.nextInt(6); i > 0; i--) {
      var field = GetTopEvictionPodsRequest.newBuilder();
      byte[] pod = new byte[random.nextInt(3) * random.nextInt(100)];
      random.nextBytes(pod);
      switch (random.nextInt(5)) {
        case 0 -> field.setTopN(random.nextInt(1000));
        case 1 -> field.setEvictionScope("scope-" + i);
        default -> field.addActivePods(ByteString.copyFrom(pod));
      }
      bytes = bytes.concat(field.build().toByteString());
    }
    return bytes.toByteArray();
  }

  @Test
  void agreesWithProtobufOnWholeCutAndDamagedRequests() {
    Random random = new Random(7);
    for (int round = 0; round < 3000; round++) {
      byte[] whole = fieldsInAnyOrder(random);
      byte[] bytes =
          round % 3 == 1 ? Arrays.copyOf(whole, random.nextInt(whole.length + 1)) : whole;
      if (round % 3 == 2 && bytes.length > 0) {
        bytes[random.nextInt(Math.min(4, bytes.length))] = (byte) random.nextInt();
      }
      try {
        GetTopEvictionPodsRequest expected = GetTopEvictionPodsRequest.parseFrom(bytes);
        assertThat(parse(bytes)).isEqualTo(expected);
      } catch (InvalidProtocolBufferException e) {
        assertThatThrownBy(() -> parse(bytes)).isInstanceOf(StatusRuntimeException.class);
      }
    }
  }

  @Test
  void refusesAHugeOrNegativeLengthWithoutAllocatingIt() {
    for (String hex : new String[] {"0affffffff0700", "0affffffff0f"}) {
      assertThatThrownBy(() -> parse(HexFormat.of().parseHex(hex)))
          .hasMessageContaining("it ends within a pod");
    }
  }

  @Test
  void takesTheRequestOfAHostInThisProcessAsItIs() {
    var request =
        GetTopEvictionPodsRequest.newBuilder().addActivePods(ByteString.copyFromUtf8("a")).build();
    assertThat(method.parseRequest(STANDARD.streamRequest(request)).rest()).isSameAs(request);
  }
}
