package io.davit.nri.internal.ttrpc;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.primitives.Bytes;
import com.google.protobuf.ByteString;
import com.google.protobuf.MessageLite;
import io.davit.proto.ttrpc.Request;
import io.davit.proto.ttrpc.Response;
import io.grpc.netty.shaded.io.netty.buffer.ByteBuf;
import io.grpc.netty.shaded.io.netty.buffer.ByteBufUtil;
import io.grpc.netty.shaded.io.netty.buffer.Unpooled;
import io.grpc.netty.shaded.io.netty.channel.embedded.EmbeddedChannel;
import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Feeds a connection bytes that are cut, and then damaged, at random. */
class TtrpcFuzzTest {
  private static final int[] AWKWARD_SIZES = {0, 1, 127, 128, 4070, 4086, 4096, 8192};

  /** Both streams of one conversation, and what they should decode to. */
  private static final class Trial {
    final List<Request> served = new ArrayList<>();
    final List<TtrpcConnection.Reply> replies = new ArrayList<>();
    final TtrpcConnection connection =
        new TtrpcConnection((request, reply) -> {
          served.add(request);
          replies.add(reply);
        });
    final EmbeddedChannel channel = new EmbeddedChannel(connection);
    final List<Request> requests = new ArrayList<>();
    final List<ByteString> answers = new ArrayList<>();
    final List<CompletableFuture<ByteString>> calls = new ArrayList<>();

    Trial() {
      connection.attach(channel.newSucceededFuture());
    }

    byte[] conversation(Random random, int mostBytes) {
      ByteArrayOutputStream asking = new ByteArrayOutputStream();
      ByteArrayOutputStream answering = new ByteArrayOutputStream();
      for (int i = 0, count = 1 + random.nextInt(6); i < count; i++) {
        requests.add(
            Request.newBuilder().setMethod("M" + i).setPayload(payload(random, mostBytes)).build());
        asking.writeBytes(message(1, 2 * i + 1, requests.getLast()));
        calls.add(connection.call("S", "M", ByteString.EMPTY));
        answers.add(payload(random, mostBytes));
        Response response = Response.newBuilder().setPayload(answers.getLast()).build();
        answering.writeBytes(message(2, 2 * i + 1, response));
      }
      List<ByteBuffer> streams =
          List.of(ByteBuffer.wrap(asking.toByteArray()), ByteBuffer.wrap(answering.toByteArray()));
      ByteArrayOutputStream socket = new ByteArrayOutputStream();
      while (streams.stream().anyMatch(ByteBuffer::hasRemaining)) {
        int index = random.nextInt(2);
        byte[] part = new byte[Math.min(streams.get(index).remaining(), length(random))];
        streams.get(index).get(part);
        socket.writeBytes(frame(index + 1, part));
      }
      return socket.toByteArray();
    }

    void feed(byte[] bytes, Random random) {
      for (int at = 0; at < bytes.length && channel.isOpen(); ) {
        int count = Math.min(bytes.length - at, length(random));
        channel.writeInbound(Unpooled.copiedBuffer(bytes, at, count));
        at += count;
      }
    }

    byte[] written() {
      ByteBuf bytes = channel.readOutbound();
      return ByteBufUtil.getBytes(bytes);
    }
  }

  @Test
  void everyMessageArrivesHoweverFramesAndReadsAreCut() {
    for (int seed = 0; seed < 300; seed++) {
      Random random = new Random(seed);
      Trial trial = new Trial();

      trial.feed(trial.conversation(random, Integer.MAX_VALUE), random);

      assertThat(trial.connection.ended()).as("seed %d", seed).isNotDone();
      assertThat(trial.served).as("seed %d", seed).isEqualTo(trial.requests);
      assertThat(trial.calls).map(call -> call.getNow(null)).isEqualTo(trial.answers);
    }
  }

  @Test
  void damagedBytesEndTheConnectionOnlyWithANamedCause() {
    Set<String> causes = new HashSet<>();
    for (int seed = 0; seed < 3000; seed++) {
      Random random = new Random(seed);
      Trial trial = new Trial();

      trial.feed(damaged(trial.conversation(random, 8), random), random);

      if (!trial.channel.isOpen()) {
        String why = trial.connection.ended().getNow("");
        assertThat(why).as("seed %d", seed).matches("(malformed|oversized) (frame|message): .+");
        causes.add(why.substring(0, why.indexOf(':')));
      }
      trial.connection.close("the test is over");
      assertThat(trial.calls).as("seed %d", seed).allMatch(CompletableFuture::isDone);
    }
    assertThat(causes).hasSize(4);
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 4082, 4083, 4084, 100_000, (4 << 20) - 5})
  void anAnswerIsCutAsGoCutsIt(int size) {
    Trial trial = new Trial();
    trial.channel.writeInbound(
        Unpooled.wrappedBuffer(frame(1, message(1, 7, Request.getDefaultInstance()))));
    ByteString payload = ByteString.copyFrom(new byte[size]);

    trial.replies.getFirst().send(payload);

    byte[] whole = message(2, 7, Response.newBuilder().setPayload(payload).build());
    byte[] expected =
        whole.length <= 4096
            ? frame(1, whole)
            : Bytes.concat(
                frame(1, Arrays.copyOf(whole, 4096)),
                frame(1, Arrays.copyOfRange(whole, 4096, whole.length)));
    assertThat(Arrays.mismatch(trial.written(), expected)).isEqualTo(-1);
  }

  @Test
  void aRuntimeThatOpensCallsWithoutEndIsDropped() {
    Trial trial = new Trial();

    for (int i = 0; i <= TtrpcConnection.MAX_UNANSWERED; i++) {
      byte[] request = message(1, 2 * i + 1, Request.getDefaultInstance());
      trial.channel.writeInbound(Unpooled.wrappedBuffer(frame(1, request)));
    }

    assertThat(trial.connection.ended()).isCompletedWithValue("the runtime has over 64 calls open");
  }

  private static byte[] damaged(byte[] bytes, Random random) {
    int at = random.nextInt(bytes.length);
    byte[] noise = new byte[random.nextInt(4)];
    random.nextBytes(noise);
    int end =
        Math.min(bytes.length, at + (random.nextBoolean() ? noise.length : random.nextInt(4)));
    return Bytes.concat(
        Arrays.copyOf(bytes, at), noise, Arrays.copyOfRange(bytes, end, bytes.length));
  }

  private static ByteString payload(Random random, int mostBytes) {
    int size = AWKWARD_SIZES[random.nextInt(AWKWARD_SIZES.length)] + random.nextInt(12);
    byte[] bytes = new byte[Math.min(size, mostBytes)];
    random.nextBytes(bytes);
    return ByteString.copyFrom(bytes);
  }

  /** Often short enough to cut a header, and sometimes nothing at all. */
  private static int length(Random random) {
    return random.nextInt(random.nextBoolean() ? 12 : 6000);
  }

  private static byte[] message(int type, int callId, MessageLite body) {
    byte[] bytes = body.toByteArray();
    ByteBuffer header = ByteBuffer.allocate(10).putInt(bytes.length).putInt(callId);
    return Bytes.concat(header.put((byte) type).array(), bytes);
  }

  private static byte[] frame(int stream, byte[] bytes) {
    return Bytes.concat(ByteBuffer.allocate(8).putInt(stream).putInt(bytes.length).array(), bytes);
  }
}
