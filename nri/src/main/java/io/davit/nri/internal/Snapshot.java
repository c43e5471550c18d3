package io.davit.nri.internal;

import com.google.common.collect.Iterables;
import com.google.protobuf.MessageLite;
import io.davit.proto.nri.Container;
import io.davit.proto.nri.PodSandbox;
import io.davit.proto.nri.SynchronizeRequest;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.UnaryOperator;

/** The runtime's pods and containers, put together from the chunks of one synchronisation. */
final class Snapshot {
  /** Decoded, they take a few times as much. */
  static final long MAX_BYTES = Runtime.getRuntime().maxMemory() / 4;

  private static final int OBJECT_BYTES = 64;

  private final List<PodSandbox> pods = new ArrayList<>();
  private final List<Container> containers = new ArrayList<>();
  private final long maxBytes;
  private long bytes;

  Snapshot(long maxBytes) {
    this.maxBytes = maxBytes;
  }

  void add(SynchronizeRequest chunk, UnaryOperator<Container> keep) throws IOException {
    List<Container> kept = chunk.getContainersList().stream().map(keep).toList();
    if (chunk.getMore()) {
      for (MessageLite message : Iterables.concat(chunk.getPodsList(), kept)) {
        bytes += OBJECT_BYTES + message.getSerializedSize();
      }
      if (bytes > maxBytes) {
        throw new IOException(
            "the runtime's pods and containers take over %d MiB, a quarter of the heap"
                .formatted(maxBytes >> 20));
      }
    }
    pods.addAll(chunk.getPodsList());
    containers.addAll(kept);
  }

  List<PodSandbox> pods() {
    return Collections.unmodifiableList(pods);
  }

  List<Container> containers() {
    return Collections.unmodifiableList(containers);
  }
}
