package io.davit.deviceplugin.internal;

import com.google.protobuf.ByteString;
import com.google.protobuf.CodedOutputStream;
import com.google.protobuf.UnsafeByteOperations;
import io.davit.proto.deviceplugin.AllocateRequest;
import io.davit.proto.deviceplugin.DevicePluginGrpc;
import io.davit.proto.deviceplugin.Empty;
import io.grpc.Drainable;
import io.grpc.MethodDescriptor;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;

/**
 * The two methods whose responses are assembled as bytes. A list is then encoded once for all
 * streams, and an allocation avoids generated map fields, which load all of protobuf's descriptors.
 */
public final class Wire {
  public static final MethodDescriptor<Empty, byte[]> LIST_AND_WATCH =
      raw(DevicePluginGrpc.getListAndWatchMethod());
  static final MethodDescriptor<AllocateRequest, byte[]> ALLOCATE =
      raw(DevicePluginGrpc.getAllocateMethod());

  private Wire() {}

  /** A string or an embedded message, with its tag. Fields one after another are a message. */
  public static ByteString field(int number, ByteString value) {
    byte[] field = new byte[CodedOutputStream.computeBytesSize(number, value)];
    try {
      CodedOutputStream.newInstance(field).writeBytes(number, value);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return UnsafeByteOperations.unsafeWrap(field);
  }

  /** One entry of a map from strings to strings. */
  public static ByteString mapEntry(int number, String key, String value) {
    return field(
        number,
        field(1, ByteString.copyFromUtf8(key)).concat(field(2, ByteString.copyFromUtf8(value))));
  }

  private static <Q> MethodDescriptor<Q, byte[]> raw(MethodDescriptor<Q, ?> method) {
    return method.toBuilder(method.getRequestMarshaller(), new Bytes()).build();
  }

  /** Goes into gRPC's buffers in one copy, where a plain stream takes two. */
  private static final class Outgoing extends ByteArrayInputStream implements Drainable {
    Outgoing(byte[] message) {
      super(message);
    }

    @Override
    public int drainTo(OutputStream target) throws IOException {
      int length = count - pos;
      target.write(buf, pos, length);
      pos = count;
      return length;
    }
  }

  private static final class Bytes implements MethodDescriptor.Marshaller<byte[]> {
    @Override
    public InputStream stream(byte[] message) {
      return new Outgoing(message);
    }

    @Override
    public byte[] parse(InputStream stream) {
      try {
        return stream.readAllBytes();
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }
}
