package io.davit.nri.internal;

import com.google.protobuf.ByteString;
import com.google.protobuf.CodedInputStream;
import com.google.protobuf.MessageLite;
import com.google.protobuf.WireFormat;
import io.davit.proto.nri.Container;
import io.davit.proto.nri.PodSandbox;
import io.davit.proto.nri.SynchronizeRequest;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/**
 * The runtime's pods and containers, put together from the chunks of one synchronisation. They are
 * decoded one at a time, and no further than the handler needs, since the node waits meanwhile.
 */
final class Snapshot {
  /** Decoded, they take a few times as much. */
  static final long MAX_BYTES = Runtime.getRuntime().maxMemory() / 4;

  private static final int OBJECT_BYTES = 64;
  private static final int NESTED = WireFormat.WIRETYPE_LENGTH_DELIMITED;
  private static final int POD_TAG = SynchronizeRequest.PODS_FIELD_NUMBER << 3 | NESTED;
  private static final int CONTAINER_TAG = SynchronizeRequest.CONTAINERS_FIELD_NUMBER << 3 | NESTED;
  private static final int MORE_TAG = SynchronizeRequest.MORE_FIELD_NUMBER << 3;
  private static final int ID_TAG = Container.ID_FIELD_NUMBER << 3 | NESTED;
  private static final int STATE_TAG = Container.STATE_FIELD_NUMBER << 3;

  private final List<PodSandbox> pods = new ArrayList<>();
  private final List<Container> containers = new ArrayList<>();
  private final long maxBytes;
  private long bytes;

  Snapshot(long maxBytes) {
    this.maxBytes = maxBytes;
  }

  /** Takes an encoded {@link SynchronizeRequest}, and says whether more follow. */
  boolean add(ByteString chunk, NriHandler handler) throws IOException {
    boolean whole = handler.readsSynchronisation();
    boolean more = false;
    CodedInputStream in = reader(chunk);
    for (int tag = in.readTag(); tag != 0; tag = in.readTag()) {
      if (tag == CONTAINER_TAG) {
        ByteString one = in.readBytes();
        containers.add(counted(whole ? handler.keep(Container.parseFrom(one)) : idAndState(one)));
      } else if (tag == POD_TAG && whole) {
        pods.add(counted(PodSandbox.parseFrom(in.readBytes())));
      } else if (tag == MORE_TAG) {
        more = in.readBool();
      } else {
        in.skipField(tag);
      }
    }
    return more;
  }

  private static Container idAndState(ByteString encoded) throws IOException {
    Container.Builder container = Container.newBuilder();
    CodedInputStream in = reader(encoded);
    for (int tag = in.readTag(); tag != 0; tag = in.readTag()) {
      switch (tag) {
        case ID_TAG -> container.setId(in.readString());
        case STATE_TAG -> container.setStateValue(in.readEnum());
        default -> in.skipField(tag);
      }
    }
    return container.build();
  }

  private static CodedInputStream reader(ByteString bytes) {
    CodedInputStream in = bytes.newCodedInput();
    in.enableAliasing(true);
    return in;
  }

  private <T extends MessageLite> T counted(T message) throws IOException {
    bytes += OBJECT_BYTES + message.getSerializedSize();
    if (bytes > maxBytes) {
      throw new IOException(
          "the runtime's pods and containers take over %d MiB, a quarter of the heap"
              .formatted(maxBytes >> 20));
    }
    return message;
  }

  List<PodSandbox> pods() {
    return Collections.unmodifiableList(pods);
  }

  List<Container> containers() {
    return Collections.unmodifiableList(containers);
  }
}
