package io.davit.resource.internal.enforce;

import static java.nio.file.StandardOpenOption.TRUNCATE_EXISTING;
import static java.nio.file.StandardOpenOption.WRITE;

import io.davit.core.PodView;
import io.davit.node.internal.CgroupIndex;
import io.davit.node.internal.CgroupIndex.Cgroup;
import io.davit.proto.qrm.ResourceAllocationInfo;
import io.davit.resource.AllocationApplier;
import io.davit.resource.internal.admission.OciProperties;
import io.davit.skeleton.CpuSet;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.regex.Pattern;

/** Writes a container's {@code cpuset.cpus} and {@code cpuset.mems}: both, or neither. */
public final class CpusetApplier implements AllocationApplier {
  private static final Pattern PATH_SAFE = Pattern.compile("[A-Za-z0-9][A-Za-z0-9_-]*");

  private final Path mount;
  private final CgroupIndex index;

  public CpusetApplier(Path mount) {
    this.mount = mount;
    this.index = new CgroupIndex(mount, "cpuset");
  }

  @Override
  public void apply(
      PodView pod,
      String containerName,
      String containerId,
      Map<String, ResourceAllocationInfo> allocations)
      throws IOException {
    write(
        pod.kubeletUid(),
        containerId,
        OciProperties.cpus(allocations),
        OciProperties.mems(allocations));
  }

  /** An empty set leaves its file alone. */
  void write(String podUid, String containerId, CpuSet cpus, CpuSet mems) throws IOException {
    Map<String, CpuSet> wanted = byFile(cpus, mems);
    if (!wanted.isEmpty()) {
      writeAll(cgroup(podUid, containerId), wanted);
    }
  }

  @Override
  public void withdraw(
      PodView pod,
      String containerName,
      String containerId,
      Map<String, ResourceAllocationInfo> allocations)
      throws IOException {
    for (String file :
        byFile(OciProperties.cpus(allocations), OciProperties.mems(allocations)).keySet()) {
      Cgroup cgroup = cgroup(pod.kubeletUid(), containerId);
      writeAll(cgroup, Map.of(file, inherited(cgroup, file)));
    }
  }

  /**
   * All that the parent has. It must be named, since the kernel may refuse the empty set for a
   * cgroup with processes. On v2 the parent's own set is usually empty too.
   */
  private static CpuSet inherited(Cgroup cgroup, String file) throws IOException {
    return CpuSet.read(
        cgroup.dir().resolveSibling(cgroup.isUnified() ? file + ".effective" : file));
  }

  private static Map<String, CpuSet> byFile(CpuSet cpus, CpuSet mems) {
    Map<String, CpuSet> sets = new TreeMap<>(Map.of("cpuset.cpus", cpus, "cpuset.mems", mems));
    sets.values().removeIf(CpuSet::isEmpty);
    return sets;
  }

  private Cgroup cgroup(String podUid, String containerId) throws IOException {
    return find(podUid, containerId)
        .orElseThrow(() ->
            new IOException(
                "found no cgroup of container %s under %s; is the node's /sys/fs/cgroup mounted there?"
                    .formatted(containerId, mount)));
  }

  private static void writeAll(Cgroup cgroup, Map<String, CpuSet> wanted) throws IOException {
    Map<String, CpuSet> previous = new LinkedHashMap<>();
    for (Map.Entry<String, CpuSet> entry : wanted.entrySet()) {
      Path file = cgroup.dir().resolve(entry.getKey());
      try {
        CpuSet current = CpuSet.read(file);
        if (!current.equals(entry.getValue())) {
          write(file, entry.getValue());
          previous.put(entry.getKey(), current);
        }
      } catch (IOException e) {
        for (Map.Entry<String, CpuSet> undo : previous.entrySet()) {
          try {
            write(
                cgroup.dir().resolve(undo.getKey()),
                undo.getValue().isEmpty() ? inherited(cgroup, undo.getKey()) : undo.getValue());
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
    return find(pod.kubeletUid(), containerId).isPresent();
  }

  boolean hasProcesses(String podUid) throws IOException {
    return index.hasProcesses(podUid);
  }

  private static void write(Path file, CpuSet set) throws IOException {
    Files.writeString(file, set + "\n", WRITE, TRUNCATE_EXISTING);
  }

  private Optional<Cgroup> find(String uid, String id) throws IOException {
    if (!PATH_SAFE.matcher(uid).matches() || !PATH_SAFE.matcher(id).matches()) {
      throw new IOException("the pod's UID or the container's ID cannot be part of a cgroup path");
    }
    return index.container(uid, id);
  }
}
