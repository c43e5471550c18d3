package io.davit.kube.internal.watch;

import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.UnknownFieldSet;
import io.davit.core.MalformedPodException;
import io.davit.core.PodView;
import java.util.List;
import java.util.Map;

/** A node can have any number of finished pods, so only what tells them apart is kept of them. */
public final class FinishedPods {
  private static final Map<Integer, List<Integer>> KEPT =
      Map.of(
          // metadata: name, namespace, UID, version, creation and deletion times, labels, owners
          1, List.of(1, 3, 5, 6, 8, 9, 11, 13),
          // spec: node name
          2, List.of(10),
          // status: phase, start time, QoS class, and the three lists of container statuses
          3, List.of(1, 7, 9, 8, 10, 13));

  private FinishedPods() {}

  /** Views a pod: whole, unless it has finished. */
  public static PodView view(ByteString bytes) {
    PodView pod = PodView.of(bytes);
    try {
      return pod.isFinished() ? PodView.of(trim(bytes)) : pod;
    } catch (MalformedPodException | InvalidProtocolBufferException e) {
      return pod; // Whoever reads the damaged part reports it.
    }
  }

  private static ByteString trim(ByteString bytes) throws InvalidProtocolBufferException {
    UnknownFieldSet pod = UnknownFieldSet.parseFrom(bytes);
    UnknownFieldSet.Builder trimmed = UnknownFieldSet.newBuilder();
    for (Map.Entry<Integer, List<Integer>> part : KEPT.entrySet()) {
      UnknownFieldSet whole =
          UnknownFieldSet.parseFrom(
              ByteString.copyFrom(pod.getField(part.getKey()).getLengthDelimitedList()));
      UnknownFieldSet.Builder kept = UnknownFieldSet.newBuilder();
      part.getValue().forEach(field -> kept.addField(field, whole.getField(field)));
      trimmed.mergeLengthDelimitedField(part.getKey(), kept.build().toByteString());
    }
    return trimmed.build().toByteString();
  }
}
