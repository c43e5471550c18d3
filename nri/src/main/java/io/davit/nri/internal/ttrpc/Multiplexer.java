package io.davit.nri.internal.ttrpc;

import io.grpc.netty.shaded.io.netty.buffer.ByteBuf;
import io.grpc.netty.shaded.io.netty.buffer.Unpooled;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;

/**
 * Carries two streams of bytes over one socket. A frame is a stream's ID, a length, and that many
 * bytes of the stream. Frames are passed on as they arrive, so none is ever held whole.
 */
final class Multiplexer {
  /** The stream on which the runtime calls the plugin. */
  static final int PLUGIN = 1;

  /** The stream on which the plugin calls the runtime. */
  static final int RUNTIME = 2;

  private static final int HEADER_BYTES = 8;
  private static final int MAX_FRAME_BYTES = MessageCodec.HEADER_BYTES + MessageCodec.MAX_BYTES;
  private static final int GO_BUFFER_BYTES = 4096;

  interface Stream {
    /** Consumes all of the bytes. */
    void read(ByteBuf bytes) throws IOException;
  }

  private final Stream plugin;
  private final Stream runtime;
  private final ByteBuffer header = ByteBuffer.allocate(HEADER_BYTES);
  private Stream current;
  private int left;

  Multiplexer(Stream plugin, Stream runtime) {
    this.plugin = plugin;
    this.runtime = runtime;
    current = plugin;
  }

  /** Takes the socket's next bytes, however they are cut. After a throw it is of no more use. */
  void read(ByteBuf bytes) throws IOException {
    while (bytes.isReadable()) {
      if (left > 0) {
        int count = Math.min(left, bytes.readableBytes());
        left -= count;
        current.read(bytes.readSlice(count));
      } else if (MessageCodec.fill(header, bytes)) {
        beginFrame(header.getInt(0), Integer.toUnsignedLong(header.getInt(4)));
        header.clear();
      }
    }
  }

  private void beginFrame(int id, long length) throws ProtocolException {
    if (id != PLUGIN && id != RUNTIME) {
      throw new ProtocolException(
          "malformed frame: NRI has no connection " + Integer.toUnsignedString(id));
    }
    if (length > MAX_FRAME_BYTES) {
      throw new ProtocolException(
          "oversized frame: it has " + length + " bytes, and the limit is " + MAX_FRAME_BYTES);
    }
    current = id == PLUGIN ? plugin : runtime;
    left = (int) length;
  }

  /**
   * Frames one message. Go fails on a frame that exceeds the buffer that it reads into: first one
   * of 4,096 bytes, and then the rest of the message. It also fails when many frames are waiting.
   */
  static ByteBuf frames(int id, byte[] message) {
    int first = Math.min(message.length, GO_BUFFER_BYTES);
    int rest = message.length - first;
    ByteBuf out = Unpooled.buffer(2 * HEADER_BYTES + message.length);
    out.writeInt(id).writeInt(first).writeBytes(message, 0, first);
    return rest == 0 ? out : out.writeInt(id).writeInt(rest).writeBytes(message, first, rest);
  }
}
