package io.davit.testkit;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnknownFieldSet;
import com.google.protobuf.UnknownFieldSet.Field;
import io.davit.core.PodView;
import io.davit.core.PodView.ContainerState;
import io.davit.core.Quantity;
import java.time.Instant;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * Builds pods in the API server's protobuf form.
 *
 * <pre>{@code
 * PodView pod = PodBuilder.pod("web").label("app", "web").container("app", Map.of("cpu", "2")).build();
 * }</pre>
 *
 * <p>A pod starts out {@code Running} in the namespace {@code default}, with a UID that follows
 * from its namespace and name. A builder may be changed and built again.
 */
public final class PodBuilder {
  private final String name;
  private String namespace = "default";
  private @Nullable String uid;
  private final Message metadata = new Message();
  private final Message spec = new Message();
  private final Message status = new Message().set(1, "Running");
  private final Map<String, String> labels = new TreeMap<>();
  private final Map<String, String> annotations = new TreeMap<>();
  private final Map<String, Message> containers = new LinkedHashMap<>();
  private final Map<String, Message> initContainers = new LinkedHashMap<>();
  private final Map<String, Message> ephemeralContainers = new LinkedHashMap<>();
  private final Map<String, Message> statuses = new LinkedHashMap<>();
  private final Map<String, Map<String, String>> granted = new LinkedHashMap<>();

  private PodBuilder(String name) {
    this.name = name;
  }

  public static PodBuilder pod(String name) {
    return new PodBuilder(name);
  }

  public PodBuilder namespace(String namespace) {
    this.namespace = namespace;
    return this;
  }

  public PodBuilder uid(String uid) {
    this.uid = uid;
    return this;
  }

  public PodBuilder resourceVersion(String resourceVersion) {
    metadata.set(6, resourceVersion);
    return this;
  }

  public PodBuilder creationTime(Instant time) {
    metadata.set(8, time(time));
    return this;
  }

  /** Marks the pod as terminating. */
  public PodBuilder deletionTime(Instant time) {
    metadata.set(9, time(time));
    return this;
  }

  public PodBuilder label(String key, String value) {
    labels.put(key, value);
    return this;
  }

  public PodBuilder annotation(String key, String value) {
    annotations.put(key, value);
    return this;
  }

  /** Sets Katalyst's class of service, such as {@code reclaimed_cores}. */
  public PodBuilder qosLevel(String level) {
    return annotation("katalyst.kubewharf.io/qos_level", level);
  }

  /** Makes this the API server's mirror of a static pod, which the kubelet knows by another UID. */
  public PodBuilder mirrorOf(String kubeletUid) {
    return annotation("kubernetes.io/config.mirror", kubeletUid);
  }

  /** Adds a controlling owner from {@code apps/v1}, such as a {@code DaemonSet}. */
  public PodBuilder owner(String kind, String name) {
    metadata.add(
        13,
        new Message().set(1, kind).set(3, name).set(4, uidOf(name)).set(5, "apps/v1").set(6, 1));
    return this;
  }

  public PodBuilder nodeName(String nodeName) {
    spec.set(10, nodeName);
    return this;
  }

  public PodBuilder priority(int priority) {
    spec.set(25, priority);
    return this;
  }

  public PodBuilder priorityClassName(String priorityClassName) {
    spec.set(24, priorityClassName);
    return this;
  }

  public PodBuilder terminationGracePeriodSeconds(long seconds) {
    spec.set(4, seconds);
    return this;
  }

  /** Adds or replaces a container whose limits equal its requests. */
  public PodBuilder container(String name, Map<String, String> requests) {
    return container(name, requests, requests);
  }

  /** Adds or replaces a container. */
  public PodBuilder container(
      String name, Map<String, String> requests, Map<String, String> limits) {
    containers.put(name, containerSpec(name, requests, limits));
    return this;
  }

  /** Adds or replaces an init container whose limits equal its requests. */
  public PodBuilder initContainer(String name, Map<String, String> requests) {
    initContainers.put(name, containerSpec(name, requests, requests));
    return this;
  }

  /** Adds or replaces an init container that keeps running beside the others. */
  public PodBuilder sidecar(String name, Map<String, String> requests) {
    initContainers.put(name, containerSpec(name, requests, requests).set(24, "Always"));
    return this;
  }

  /** Adds a container as {@code kubectl debug} does. */
  public PodBuilder ephemeralContainer(String name) {
    ephemeralContainers.put(name, new Message().set(1, containerSpec(name, Map.of(), Map.of())));
    return this;
  }

  /** Sets the requests, and equal limits, of the pod as a whole. */
  public PodBuilder podResources(Map<String, String> requests) {
    spec.set(40, new Message().quantities(1, requests).quantities(2, requests));
    return this;
  }

  /** Sets what the pod's runtime class adds to its requests. */
  public PodBuilder overhead(Map<String, String> amounts) {
    spec.quantities(32, amounts);
    return this;
  }

  /** Sets the requests that the kubelet has granted a container, whatever the spec now wishes. */
  public PodBuilder granted(String container, Map<String, String> requests) {
    granted.put(container, Map.copyOf(requests));
    return this;
  }

  /** Sets the total that the kubelet has granted the pod, overhead included. */
  public PodBuilder grantedToPod(Map<String, String> requests) {
    status.quantities(19, requests);
    return this;
  }

  /**
   * Sets the status of a container of any kind.
   *
   * @param containerId as in {@code containerd://4f2a}
   */
  public PodBuilder containerStatus(String name, String containerId, ContainerState state) {
    int stateField =
        switch (state) {
          case WAITING -> 1;
          case RUNNING -> 2;
          case TERMINATED -> 3;
        };
    statuses.put(
        name,
        new Message()
            .set(1, name)
            .set(2, new Message().set(stateField, new Message()))
            .set(4, state == ContainerState.RUNNING ? 1 : 0)
            .set(8, containerId));
    return this;
  }

  public PodBuilder phase(String phase) {
    status.set(1, phase);
    return this;
  }

  /** Sets Kubernetes' own class: {@code Guaranteed}, {@code Burstable} or {@code BestEffort}. */
  public PodBuilder qosClass(String qosClass) {
    status.set(9, qosClass);
    return this;
  }

  public PodBuilder startTime(Instant time) {
    status.set(7, time(time));
    return this;
  }

  public PodView build() {
    Message fullMetadata =
        metadata
            .copy()
            .set(1, name)
            .set(3, namespace)
            .set(5, uid != null ? uid : uidOf(namespace + "/" + name));
    labels.forEach((key, value) -> fullMetadata.add(11, new Message().set(1, key).set(2, value)));
    annotations.forEach(
        (key, value) -> fullMetadata.add(12, new Message().set(1, key).set(2, value)));
    Message fullSpec = spec.copy();
    containers.values().forEach(container -> fullSpec.add(2, container));
    initContainers.values().forEach(container -> fullSpec.add(20, container));
    Message fullStatus = status.copy();
    ephemeralContainers.values().forEach(container -> fullSpec.add(34, container));
    Map<String, Message> reported = new LinkedHashMap<>(statuses);
    granted.keySet().forEach(of -> reported.putIfAbsent(of, new Message().set(1, of)));
    reported.forEach((of, state) ->
        fullStatus.add(
            initContainers.containsKey(of) ? 10 : ephemeralContainers.containsKey(of) ? 13 : 8,
            state.copy().quantities(10, granted.getOrDefault(of, Map.of()))));
    return PodView.of(
        new Message().set(1, fullMetadata).set(2, fullSpec).set(3, fullStatus).toBytes());
  }

  private static Message containerSpec(
      String name, Map<String, String> requests, Map<String, String> limits) {
    Message resources = new Message().quantities(1, limits).quantities(2, requests);
    return new Message().set(1, name).set(2, "example.com/" + name).set(8, resources);
  }

  private static Message quantity(String resource, String amount) {
    return new Message()
        .set(1, resource)
        .set(2, new Message().set(1, Quantity.parse(amount).toString()));
  }

  private static Message time(Instant time) {
    return new Message().set(1, time.getEpochSecond()).set(2, time.getNano());
  }

  private static String uidOf(String name) {
    return UUID.nameUUIDFromBytes(name.getBytes(UTF_8)).toString();
  }

  /** A protobuf message, written by field number. */
  private static final class Message {
    private final UnknownFieldSet.Builder fields = UnknownFieldSet.newBuilder();

    Message set(int field, long value) {
      fields.addField(field, Field.newBuilder().addVarint(value).build());
      return this;
    }

    Message set(int field, String value) {
      fields.clearField(field).mergeLengthDelimitedField(field, ByteString.copyFromUtf8(value));
      return this;
    }

    Message set(int field, Message value) {
      fields.clearField(field);
      return add(field, value);
    }

    Message add(int field, Message value) {
      fields.mergeLengthDelimitedField(field, value.toBytes());
      return this;
    }

    Message quantities(int field, Map<String, String> amounts) {
      fields.clearField(field);
      new TreeMap<>(amounts).forEach((resource, amount) -> add(field, quantity(resource, amount)));
      return this;
    }

    Message copy() {
      Message copy = new Message();
      copy.fields.mergeFrom(fields.build());
      return copy;
    }

    ByteString toBytes() {
      return fields.build().toByteString();
    }
  }
}
