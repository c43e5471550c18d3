package io.davit.resource.internal.enforce;

import static java.nio.file.StandardOpenOption.TRUNCATE_EXISTING;
import static java.nio.file.StandardOpenOption.WRITE;

import io.davit.core.PodView;
import io.davit.proto.qrm.ResourceAllocationInfo;
import io.davit.resource.AllocationApplier;
import io.davit.resource.internal.admission.Pods;
import io.davit.skeleton.CpuSet;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Writes a container's {@code cpuset.cpus} and {@code cpuset.mems}: both, or neither. */
public final class CpusetApplier implements AllocationApplier {
  public static final String CPUS = "CpusetCpus";
  public static final String MEMS = "CpusetMems";

  private static final Pattern PATH_SAFE = Pattern.compile("[A-Za-z0-9][A-Za-z0-9_-]*");

  /** The usual kubelet cgroup root, and that of kind. */
  private static final List<List<String>> ROOTS =
      List.of(List.of("kubepods"), List.of("kubelet", "kubepods"));

  private final Path mount;
  private final Path v1;

  public CpusetApplier(Path mount) {
    this.mount = mount;
    this.v1 = mount.resolve("cpuset");
  }

  @Override
  public void apply(
      PodView pod,
      String containerName,
      String containerId,
      Map<String, ResourceAllocationInfo> allocations)
      throws IOException {
    Map<String, CpuSet> wanted = byFile(allocations);
    if (!wanted.isEmpty()) {
      writeAll(cgroup(pod, containerId), wanted);
    }
  }

  @Override
  public void withdraw(
      PodView pod,
      String containerName,
      String containerId,
      Map<String, ResourceAllocationInfo> allocations)
      throws IOException {
    for (String file : byFile(allocations).keySet()) {
      Path cgroup = cgroup(pod, containerId);
      // The kernel refuses the empty set for a cgroup with processes. On v2 the parent's own is
      // usually empty too.
      Path parents = cgroup.resolveSibling(cgroup.startsWith(v1) ? file : file + ".effective");
      writeAll(cgroup, Map.of(file, CpuSet.read(parents)));
    }
  }

  private static Map<String, CpuSet> byFile(Map<String, ResourceAllocationInfo> allocations) {
    Map<String, CpuSet> sets = new LinkedHashMap<>();
    cpuset(allocations, CPUS, "cpu").ifPresent(set -> sets.put("cpuset.cpus", set));
    cpuset(allocations, MEMS, "memory").ifPresent(set -> sets.put("cpuset.mems", set));
    return sets;
  }

  private Path cgroup(PodView pod, String containerId) throws IOException {
    return find(pod, containerId)
        .orElseThrow(
            () ->
                new IOException(
                    "found no cgroup of container %s under %s; is the node's /sys/fs/cgroup mounted there?"
                        .formatted(containerId, mount)));
  }

  private static void writeAll(Path cgroup, Map<String, CpuSet> wanted) throws IOException {
    Map<Path, CpuSet> previous = new LinkedHashMap<>();
    for (Map.Entry<String, CpuSet> entry : wanted.entrySet()) {
      Path file = cgroup.resolve(entry.getKey());
      try {
        CpuSet current = CpuSet.read(file);
        if (!current.equals(entry.getValue())) {
          write(file, entry.getValue());
          previous.put(file, current);
        }
      } catch (IOException e) {
        for (Map.Entry<Path, CpuSet> undo : previous.entrySet()) {
          try {
            write(undo.getKey(), undo.getValue());
          } catch (IOException second) {
            e.addSuppressed(second);
          }
        }
        throw new IOException("cannot write " + entry.getValue() + " to " + file + ": " + e, e);
      }
    }
  }

  @Override
  public boolean isRunning(PodView pod, String containerId) throws IOException {
    return find(pod, containerId).isPresent();
  }

  private static void write(Path file, CpuSet set) throws IOException {
    // Without the newline the empty set, which v2 reads as "inherit", would be no write at all.
    Files.writeString(file, set + "\n", WRITE, TRUNCATE_EXISTING);
  }

  /** If several resources set the property, its natural owner wins, and then the first by name. */
  private static Optional<CpuSet> cpuset(
      Map<String, ResourceAllocationInfo> allocations, String property, String owner) {
    return allocations.entrySet().stream()
        .filter(entry -> entry.getValue().getOciPropertyName().equals(property))
        .filter(entry -> !entry.getValue().getAllocationResult().isBlank())
        .min(Comparator.comparing(entry -> entry.getKey().equals(owner) ? "" : entry.getKey()))
        .map(entry -> CpuSet.parse(entry.getValue().getAllocationResult()));
  }

  private Optional<Path> find(PodView pod, String id) throws IOException {
    String uid = Pods.kubeletUid(pod);
    if (!PATH_SAFE.matcher(uid).matches() || !PATH_SAFE.matcher(id).matches()) {
      throw new IOException("the pod's UID or the container's ID cannot be part of a cgroup path");
    }
    Path hierarchy = Files.isDirectory(v1) ? v1 : mount;
    return Stream.concat(
            ROOTS.stream().flatMap(root -> layouts(root, pod.qosClass(), uid, id)),
            Stream.of("k8s.io/" + id)) // containerd's own, under a kubelet without QoS cgroups
        .map(hierarchy::resolve)
        .filter(dir -> dir.toFile().isDirectory())
        .findFirst();
  }

  private static Stream<String> layouts(List<String> root, String qos, String uid, String id) {
    List<String> levels = new ArrayList<>(root);
    if (qos.equals("Burstable") || qos.equals("BestEffort")) {
      levels.add(qos.toLowerCase(Locale.ROOT));
    }
    levels.add("pod" + uid);
    String cgroupfs = String.join("/", levels) + "/";
    StringBuilder systemd = new StringBuilder();
    String slice = "";
    for (String level : levels) {
      slice = (slice.isEmpty() ? "" : slice + "-") + level.replace('-', '_');
      systemd.append(slice).append(".slice/");
    }
    return Stream.of(
        systemd + "cri-containerd-" + id + ".scope",
        systemd + "crio-" + id + ".scope",
        systemd + "docker-" + id + ".scope",
        cgroupfs + id,
        cgroupfs + "crio-" + id);
  }
}
