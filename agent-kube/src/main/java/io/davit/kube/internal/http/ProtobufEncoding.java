package io.davit.kube.internal.http;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnknownFieldSet;
import java.io.IOException;
import java.util.List;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.JsonNodeFactory;

/**
 * Kubernetes protobuf. An object travels as a magic number and a {@code runtime.Unknown}; a watch
 * sends each {@code WatchEvent} after its length. Objects stay the bytes that the server sent.
 */
public final class ProtobufEncoding implements Encoding<ByteString> {
  public static final ProtobufEncoding INSTANCE = new ProtobufEncoding();

  private static final ByteString MAGIC = ByteString.copyFromUtf8("k8s\0");

  private ProtobufEncoding() {}

  @Override
  public String mediaType() {
    return "application/vnd.kubernetes.protobuf";
  }

  @Override
  public Listing<ByteString> listing(ByteString body) throws IOException {
    UnknownFieldSet list = UnknownFieldSet.parseFrom(unwrap(body));
    UnknownFieldSet meta = message(list, 1);
    return new Listing<>(text(meta, 2), text(meta, 3), list.getField(2).getLengthDelimitedList());
  }

  @Override
  public int eventSize(ByteString stream, int searched) {
    if (stream.size() < Integer.BYTES) {
      return -1;
    }
    long size =
        Integer.BYTES
            + Integer.toUnsignedLong(
                stream.substring(0, Integer.BYTES).asReadOnlyByteBuffer().getInt());
    return size <= stream.size() ? (int) size : -1;
  }

  @Override
  public Event<ByteString> event(ByteString frame) throws IOException {
    UnknownFieldSet event = UnknownFieldSet.parseFrom(frame.substring(Integer.BYTES));
    return new Event<>(text(event, 1), unwrap(bytes(message(event, 2), 1)));
  }

  @Override
  public Meta meta(ByteString object) throws IOException {
    UnknownFieldSet meta = message(UnknownFieldSet.parseFrom(object), 1);
    return new Meta(text(meta, 3), text(meta, 1), text(meta, 6));
  }

  @Override
  public JsonNode status(ByteString object) throws IOException {
    UnknownFieldSet status = UnknownFieldSet.parseFrom(object);
    return JsonNodeFactory.instance
        .objectNode()
        .put("message", text(status, 3))
        .put("reason", text(status, 4))
        .put("code", last(status.getField(6).getVarintList(), 0L));
  }

  @Override
  public JsonNode errorBody(ByteString body) throws IOException {
    // Some refusals come from filters that run before the format is negotiated.
    return body.startsWith(MAGIC) ? status(unwrap(body)) : JsonEncoding.parse(body);
  }

  private static ByteString unwrap(ByteString envelope) throws IOException {
    if (!envelope.startsWith(MAGIC)) {
      throw new IOException("the answer is not Kubernetes protobuf");
    }
    return bytes(UnknownFieldSet.parseFrom(envelope.substring(MAGIC.size())), 2);
  }

  private static ByteString bytes(UnknownFieldSet message, int field) {
    return last(message.getField(field).getLengthDelimitedList(), ByteString.EMPTY);
  }

  private static <T> T last(List<T> values, T absent) {
    return values.isEmpty() ? absent : values.getLast();
  }

  private static String text(UnknownFieldSet message, int field) {
    return bytes(message, field).toStringUtf8();
  }

  private static UnknownFieldSet message(UnknownFieldSet message, int field) throws IOException {
    return UnknownFieldSet.parseFrom(bytes(message, field));
  }
}
