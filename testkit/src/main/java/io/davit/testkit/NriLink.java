package io.davit.testkit;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import com.google.protobuf.ByteString;
import com.google.protobuf.MessageLite;
import io.davit.core.internal.concurrent.Futures;
import io.davit.proto.ttrpc.Request;
import io.davit.proto.ttrpc.Response;
import java.io.EOFException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;

/**
 * The runtime's end of one plugin's connection. It shares no code with the plugin's end, and is as
 * strict as Go is about how a message is cut into frames.
 */
final class NriLink implements AutoCloseable {
  static final int MAX_MESSAGE_BYTES = 4 << 20;

  private static final int PLUGIN_SERVICE = 1;
  private static final int RUNTIME_SERVICE = 2;
  private static final int HEADER_BYTES = 10;
  private static final int BUFFER_BYTES = 4096;

  private final SocketChannel channel;
  private final Map<Integer, CompletableFuture<Response>> calls = new ConcurrentHashMap<>();
  private final AtomicInteger nextCallId = new AtomicInteger(1);

  NriLink(SocketChannel channel) {
    this.channel = channel;
  }

  /** Reads until the connection ends. Each of the plugin's calls is served on a worker. */
  void serve(Executor workers, Function<Request, Response> server) {
    try {
      while (true) {
        ByteBuffer header = read(8);
        int stream = header.getInt();
        ByteBuffer first = read(checked(header.getInt(), HEADER_BYTES, BUFFER_BYTES));
        int length = checked(first.getInt(), 0, MAX_MESSAGE_BYTES);
        int callId = first.getInt();
        ByteString body = ByteString.copyFrom(first.position(HEADER_BYTES));
        if (body.size() != length) {
          int rest = length - body.size();
          ByteBuffer next = read(8);
          checked(next.getInt(), stream, stream);
          body = body.concat(ByteString.copyFrom(read(checked(next.getInt(), rest, rest))));
        }
        if (stream == RUNTIME_SERVICE) {
          Request request = Request.parseFrom(body);
          workers.execute(() -> send(RUNTIME_SERVICE, callId, server.apply(request)));
        } else if (calls.containsKey(callId)) {
          calls.remove(callId).complete(Response.parseFrom(body));
        }
      }
    } catch (IOException | RejectedExecutionException e) {
      close();
    }
  }

  /** Empty if the plugin is late or gone, which ends the connection. */
  Optional<Response> call(String method, MessageLite argument, Duration timeout) {
    int callId = nextCallId.getAndAdd(2);
    CompletableFuture<Response> answer = new CompletableFuture<>();
    calls.put(callId, answer);
    send(
        PLUGIN_SERVICE,
        callId,
        Request.newBuilder()
            .setService("nri.pkg.api.v1alpha1.Plugin")
            .setMethod(method)
            .setPayload(argument.toByteString())
            .setTimeoutNano(Math.max(1, timeout.toNanos()))
            .build());
    try {
      return Optional.of(Futures.await(answer, timeout));
    } catch (IllegalStateException e) {
      close();
      return Optional.empty();
    }
  }

  private void send(int stream, int callId, MessageLite body) {
    int length = body.getSerializedSize();
    ByteBuffer frame = ByteBuffer.allocate(8 + HEADER_BYTES + length);
    frame.putInt(stream).putInt(HEADER_BYTES + length).putInt(length).putInt(callId);
    frame.put((byte) (body instanceof Request ? 1 : 2)).put((byte) 0).put(body.toByteArray());
    write(frame.flip());
  }

  synchronized void write(ByteBuffer bytes) {
    try {
      while (bytes.hasRemaining()) {
        channel.write(bytes);
      }
    } catch (IOException e) {
      close();
    }
  }

  private ByteBuffer read(int count) throws IOException {
    ByteBuffer bytes = ByteBuffer.allocate(count);
    while (bytes.hasRemaining()) {
      if (channel.read(bytes) < 0) {
        throw new EOFException();
      }
    }
    return bytes.flip();
  }

  @CanIgnoreReturnValue
  private static int checked(int value, int least, int most) throws IOException {
    if (value < least || value > most) {
      throw new IOException("a frame that Go would not take");
    }
    return value;
  }

  boolean isOpen() {
    return channel.isOpen();
  }

  @Override
  public void close() {
    try {
      channel.close();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } finally {
      calls.values().forEach(call -> call.completeExceptionally(new EOFException()));
    }
  }
}
