package io.davit.skeleton.internal.service;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import io.davit.proto.eviction.EvictionPluginGrpc;
import io.davit.proto.eviction.GetTopEvictionPodsRequest;
import io.grpc.MethodDescriptor;
import io.grpc.StatusRuntimeException;
import java.io.ByteArrayInputStream;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Random;
import org.junit.jupiter.api.Test;

class PodRequestsTest {
  private static final MethodDescriptor<GetTopEvictionPodsRequest, ?> METHOD =
      PodRequests.of(
          EvictionPluginGrpc.getGetTopEvictionPodsMethod(),
          (pods, rest) ->
              GetTopEvictionPodsRequest.newBuilder()
                  .addAllActivePods(pods)
                  .mergeFrom(rest)
                  .build());

  private static GetTopEvictionPodsRequest parse(byte[] bytes) {
    return METHOD.parseRequest(new ByteArrayInputStream(bytes));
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
    assertThat(METHOD.parseRequest(METHOD.streamRequest(request))).isSameAs(request);
  }
}
