package io.davit.nri.internal.ttrpc;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import io.davit.core.internal.grpc.Transport;
import io.davit.core.internal.text.Errors;
import io.davit.proto.ttrpc.Request;
import io.davit.proto.ttrpc.Response;
import io.davit.proto.ttrpc.Status;
import io.grpc.Status.Code;
import io.grpc.netty.shaded.io.netty.buffer.ByteBuf;
import io.grpc.netty.shaded.io.netty.channel.Channel;
import io.grpc.netty.shaded.io.netty.channel.ChannelFuture;
import io.grpc.netty.shaded.io.netty.channel.ChannelFutureListener;
import io.grpc.netty.shaded.io.netty.channel.ChannelHandlerContext;
import io.grpc.netty.shaded.io.netty.channel.SimpleChannelInboundHandler;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * One socket to the runtime, over which each side calls the other. Anything malformed ends it.
 * After {@link #dial}, safe for any thread: its state changes on the I/O thread alone.
 */
@SuppressWarnings("FutureReturnValueIgnored") // Netty's addListener returns its own future
public final class TtrpcConnection extends SimpleChannelInboundHandler<ByteBuf> {
  /** A runtime makes one call at a time. */
  static final int MAX_UNANSWERED = 64;

  /** Serves the runtime's calls. */
  public interface Server {
    /** Called on the I/O thread. A throw ends the connection. */
    void serve(Request request, Reply reply) throws IOException;
  }

  private final Server server;
  private final Multiplexer multiplexer =
      new Multiplexer(
          new MessageCodec(MessageCodec.REQUEST, this::requested),
          new MessageCodec(MessageCodec.RESPONSE, this::responded));
  private final Map<Integer, CompletableFuture<ByteString>> calls = new HashMap<>();
  private final CompletableFuture<String> ended = new CompletableFuture<>();
  private @Nullable ChannelFuture connecting;
  private @Nullable String why;
  private int nextCallId = 1;
  private int unanswered;

  public TtrpcConnection(Server server) {
    this.server = server;
  }

  public synchronized void dial(Transport transport, Path socket) {
    attach(transport.connect(socket, this));
  }

  synchronized void attach(ChannelFuture future) {
    connecting = future;
    future.addListener(connected -> {
      if (!connected.isSuccess()) {
        end(Errors.describe(connected.cause()));
      }
      future.channel().closeFuture().addListener(closed -> closed());
    });
  }

  /** Completes, with the reason, once the socket is closed. */
  public CompletableFuture<String> ended() {
    return ended;
  }

  /** Calls the runtime. The future fails if the runtime says so, or the connection ends. */
  public CompletableFuture<ByteString> call(String service, String method, ByteString payload) {
    Request request =
        Request.newBuilder().setService(service).setMethod(method).setPayload(payload).build();
    CompletableFuture<ByteString> result = new CompletableFuture<>();
    onIoThread(() -> {
      try {
        if (why != null) {
          throw new IOException(why);
        }
        int id = nextCallId;
        byte[] message = MessageCodec.encode(MessageCodec.REQUEST, id, request);
        nextCallId += 2;
        calls.put(id, result);
        write(Multiplexer.RUNTIME, message);
      } catch (IOException e) {
        result.completeExceptionally(e);
      }
    });
    return result;
  }

  public void close(String reason) {
    onIoThread(() -> end(reason));
  }

  @Override
  protected void channelRead0(ChannelHandlerContext context, ByteBuf bytes) throws IOException {
    if (why == null) {
      multiplexer.read(bytes);
    }
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
    boolean undecodable = cause instanceof InvalidProtocolBufferException;
    end((undecodable ? "malformed message: " : "") + Errors.describe(cause));
  }

  private void requested(int callId, ByteString body) throws IOException {
    if (++unanswered > MAX_UNANSWERED) {
      throw new ProtocolException("the runtime has over " + MAX_UNANSWERED + " calls open");
    }
    server.serve(Request.parseFrom(body), new Reply(callId));
  }

  private void responded(int callId, ByteString body) throws IOException {
    Response response = Response.parseFrom(body);
    CompletableFuture<ByteString> call = calls.remove(callId);
    if (call == null) {
      throw new ProtocolException("malformed message: it answers a call that is not open");
    }
    if (response.getStatus().getCode() == 0) {
      call.complete(response.getPayload());
    } else {
      call.completeExceptionally(
          new IOException(
              "the runtime says: " + Errors.oneLine(response.getStatus().getMessage())));
    }
  }

  @CanIgnoreReturnValue
  private ChannelFuture write(int stream, byte[] message) {
    return channel()
        .writeAndFlush(Multiplexer.frames(stream, message))
        .addListener(ChannelFutureListener.FIRE_EXCEPTION_ON_FAILURE);
  }

  private void end(String reason) {
    why = why != null ? why : reason;
    channel().close();
  }

  private void closed() {
    String reason = why != null ? why : "the runtime closed the connection";
    why = reason;
    ended.complete(reason);
    calls.values().forEach(call -> call.completeExceptionally(new IOException(reason)));
    calls.clear();
  }

  /** Runs the task once the attempt to connect has ended, and after all tasks before it. */
  private void onIoThread(Runnable task) {
    connecting().addListener(connected -> task.run());
  }

  private Channel channel() {
    return connecting().channel();
  }

  /** Bytes can arrive before {@link #dial} has returned. */
  private synchronized ChannelFuture connecting() {
    return Objects.requireNonNull(connecting);
  }

  /** The way back for one call. Use it once. */
  public final class Reply {
    private final int callId;

    private Reply(int callId) {
      this.callId = callId;
    }

    public void send(ByteString payload) {
      respond(Response.newBuilder().setPayload(payload).build());
    }

    public void fail(Code code, String message) {
      Status.Builder status = Status.newBuilder().setCode(code.value()).setMessage(message);
      respond(Response.newBuilder().setStatus(status).build());
    }

    private void respond(Response response) {
      try {
        byte[] message = MessageCodec.encode(MessageCodec.RESPONSE, callId, response);
        // Counted until written, so that a runtime that does not read cannot fill the memory.
        onIoThread(() -> write(Multiplexer.PLUGIN, message).addListener(written -> unanswered--));
      } catch (IOException e) {
        fail(Code.RESOURCE_EXHAUSTED, "cannot answer: " + Errors.describe(e));
      }
    }
  }
}
