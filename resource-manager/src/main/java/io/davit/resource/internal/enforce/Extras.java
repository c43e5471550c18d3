package io.davit.resource.internal.enforce;

import com.google.common.base.Splitter;
import io.davit.core.internal.text.Errors;
import io.davit.nri.Adjustment;
import io.davit.proto.nri.Container;
import io.davit.proto.qrm.DeviceSpec;
import io.davit.proto.qrm.Mount;
import io.davit.proto.qrm.ResourceAllocationInfo;
import io.davit.resource.internal.admission.OciProperties;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;

/**
 * The parts of an allocation that a container can get only as it is created: variables,
 * annotations, mounts and devices. Values may be secret, so messages have only their names.
 */
final class Extras {
  private static final Set<String> SETTINGS =
      Set.of("", OciProperties.CPUS, OciProperties.MEMS, OciProperties.MEMORY_LIMIT);

  private interface Edit {
    Adjustment apply(Adjustment adjustment) throws IOException;
  }

  /** One part, such as "variable FOO". The fingerprint tells whether a container has it. */
  private record Part(String name, int fingerprint, Edit edit) {}

  /**
   * What a container is created with.
   *
   * @param given the fingerprints of the parts that it has
   * @param failures why it lacks others, by their names
   */
  record Applied(Adjustment adjustment, Set<Integer> given, Map<String, String> failures) {}

  private Extras() {}

  /** Blocks if there are devices, whose numbers it must read. */
  static Applied apply(Map<String, ResourceAllocationInfo> allocations) {
    Adjustment adjustment = Adjustment.empty();
    Set<Integer> given = new HashSet<>();
    Map<String, String> failures = new HashMap<>();
    for (Part part : parts(allocations)) {
      try {
        adjustment = part.edit().apply(adjustment);
        given.add(part.fingerprint());
      } catch (IOException | IllegalArgumentException e) {
        failures.put(part.name(), Errors.describe(e));
      }
    }
    return new Applied(adjustment, given, failures);
  }

  static boolean hasDevices(Map<String, ResourceAllocationInfo> allocations) {
    return allocations.values().stream().anyMatch(info -> info.getDevicesCount() > 0);
  }

  /** The fingerprints of all that a container has which was created earlier. */
  static Set<Integer> given(Container container) {
    Set<Integer> given = new HashSet<>();
    container.getEnvList().forEach(variable -> given.add(fingerprint("variable", variable)));
    container
        .getAnnotationsMap()
        .forEach((key, value) -> given.add(fingerprint("annotation", key + "=" + value)));
    container.getMountsList().forEach(mount -> given.add(at("mount", mount.getDestination())));
    container.getLinux().getDevicesList().forEach(node -> given.add(at("device", node.getPath())));
    return Set.copyOf(given);
  }

  /** The names of the parts that are not among those given. */
  static List<String> missing(Map<String, ResourceAllocationInfo> allocations, Set<Integer> given) {
    return parts(allocations).stream()
        .filter(part -> !given.contains(part.fingerprint()))
        .map(Part::name)
        .toList();
  }

  /** The names of the OCI properties that the manager has no way to apply. */
  static List<String> unknown(Map<String, ResourceAllocationInfo> allocations) {
    return allocations.values().stream()
        .filter(info -> !info.getAllocationResult().isBlank())
        .filter(info ->
            !SETTINGS.contains(info.getOciPropertyName())
                || (info.getOciPropertyName().equals(OciProperties.MEMORY_LIMIT)
                    && OciProperties.memoryLimit(Map.of("", info)) == 0))
        .map(info ->
            "property "
                + Errors.quote(info.getOciPropertyName() + "=" + info.getAllocationResult()))
        .toList();
  }

  private static List<Part> parts(Map<String, ResourceAllocationInfo> allocations) {
    List<Part> parts = new ArrayList<>();
    for (ResourceAllocationInfo info : allocations.values()) {
      new TreeMap<>(info.getEnvsMap())
          .forEach(
              (key, value) -> parts.add(pair("variable", key, value, a -> a.withEnv(key, value))));
      new TreeMap<>(info.getAnnotationsMap())
          .forEach((key, value) ->
              parts.add(pair("annotation", key, value, a -> a.withAnnotation(key, value))));
      for (Mount mount : info.getMountsList()) {
        parts.add(path("mount", mount.getContainerPath(), a -> mount(a, mount)));
      }
      for (DeviceSpec device : info.getDevicesList()) {
        String inside =
            device.getContainerPath().isEmpty() ? device.getHostPath() : device.getContainerPath();
        parts.add(path("device", inside, a -> device(a, device, inside)));
      }
    }
    return parts;
  }

  private static Adjustment mount(Adjustment adjustment, Mount mount) {
    Path host = Path.of(mount.getHostPath());
    Path inside = Path.of(mount.getContainerPath());
    return mount.getReadOnly()
        ? adjustment.withMount(host, inside)
        : adjustment.withWritableMount(host, inside);
  }

  private static Adjustment device(Adjustment adjustment, DeviceSpec device, String inside)
      throws IOException {
    if (!device.getPermissions().isEmpty() && !device.getPermissions().contains("w")) {
      throw new IOException("NRI cannot give a device without write access");
    }
    return adjustment.withNode(Path.of(device.getHostPath()), Path.of(inside));
  }

  private static Part pair(String kind, String key, String value, Edit edit) {
    return new Part(kind + " " + Errors.quote(key), fingerprint(kind, key + "=" + value), edit);
  }

  private static Part path(String kind, String path, Edit edit) {
    return new Part(kind + " " + Errors.quote(path), at(kind, path), edit);
  }

  private static int at(String kind, String path) {
    return fingerprint(kind, Splitter.on('/').omitEmptyStrings().splitToList(path).toString());
  }

  private static int fingerprint(String kind, String text) {
    return Objects.hash(kind, text);
  }
}
