package io.davit.nri.internal.ttrpc;

import com.google.protobuf.ByteString;
import com.google.protobuf.CodedOutputStream;
import com.google.protobuf.MessageLite;
import com.google.protobuf.UnsafeByteOperations;
import io.grpc.netty.shaded.io.netty.buffer.ByteBuf;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Cuts one stream of bytes into ttrpc's messages. Each has a length, the ID of its call, a type and
 * a byte of flags, and then its body. NRI has only unary calls, so one side of a stream sends
 * nothing but requests, and the other nothing but responses.
 */
final class MessageCodec implements Multiplexer.Stream {
  static final int HEADER_BYTES = 10;
  static final int MAX_BYTES = 4 << 20;
  static final byte REQUEST = 1;
  static final byte RESPONSE = 2;

  interface Receiver {
    void message(int callId, ByteString body) throws IOException;
  }

  private final byte type;
  private final Receiver receiver;
  private final ByteBuffer header = ByteBuffer.allocate(HEADER_BYTES);
  private @Nullable ByteBuffer body;

  MessageCodec(byte type, Receiver receiver) {
    this.type = type;
    this.receiver = receiver;
  }

  @Override
  public void read(ByteBuf bytes) throws IOException {
    while (fill(header, bytes)) {
      ByteBuffer filling = body != null ? body : ByteBuffer.allocate(checkedLength());
      body = filling;
      if (!fill(filling, bytes)) {
        return;
      }
      int callId = header.getInt(4);
      body = null;
      header.clear();
      receiver.message(callId, UnsafeByteOperations.unsafeWrap(filling.array()));
    }
  }

  private int checkedLength() throws ProtocolException {
    long length = Integer.toUnsignedLong(header.getInt(0));
    checkLength(length);
    if (header.get(8) != type) {
      throw new ProtocolException(
          "malformed message: its type is " + header.get(8) + " where " + type + " belongs");
    }
    if (header.getInt(4) % 2 == 0) {
      throw new ProtocolException("malformed message: the ID of its call is even");
    }
    return (int) length;
  }

  private static void checkLength(long length) throws ProtocolException {
    if (length > MAX_BYTES) {
      throw new ProtocolException(
          "oversized message: it has " + length + " bytes, and the limit is " + MAX_BYTES);
    }
  }

  /** Moves as many bytes as fit, and says whether the target is full. */
  static boolean fill(ByteBuffer target, ByteBuf bytes) {
    int count = Math.min(target.remaining(), bytes.readableBytes());
    bytes.readBytes(target.array(), target.arrayOffset() + target.position(), count);
    return !target.position(target.position() + count).hasRemaining();
  }

  static byte[] encode(byte type, int callId, MessageLite body) throws IOException {
    int length = body.getSerializedSize();
    checkLength(length);
    byte[] message = new byte[HEADER_BYTES + length];
    ByteBuffer.wrap(message).putInt(length).putInt(callId).put(type);
    body.writeTo(CodedOutputStream.newInstance(message, HEADER_BYTES, length));
    return message;
  }
}
