package io.davit.node.internal;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Finds the cgroups of pods and containers by searching one hierarchy, so that neither the
 * kubelet's cgroup root nor either side's driver matters. It searches again when it misses.
 */
public final class CgroupIndex {
  private static final Path HOST_MOUNT = Path.of("/host/sys/fs/cgroup");

  /** {@code podUID}, or systemd's {@code kubepods-burstable-podUID.slice}, with _ for -. */
  private static final Pattern POD = Pattern.compile("pod([^.:]+)|[^:]*-pod([^-.:]+)\\.slice");

  /** The name with colons is a cgroupfs runtime's reading of a systemd kubelet's path. */
  private static final Pattern CONTAINER =
      Pattern.compile("(?:cri-containerd-|crio-|docker-|.*\\.slice:[^:]+:)?([^.]+)(?:\\.scope)?");

  private static final Pattern FULL_ID = Pattern.compile("[0-9a-f]{64}");

  private final Path mount;
  private final String controller;
  private Map<String, Cgroup> pods = Map.of();
  private Set<Path> podParents = Set.of();

  /** Containers outside any pod's cgroup. */
  private Map<String, Cgroup> loose = Map.of();

  /** A cgroup, with what is remembered about it for as long as it exists. */
  public static final class Cgroup {
    /** From the top of a hierarchy. */
    final String path;

    final boolean unified;
    final boolean inPod;
    final CpuRate rate = new CpuRate();
    private final File dir;
    private Map<String, Cgroup> containers = Map.of();

    private Cgroup(File dir, String path, boolean unified, boolean inPod) {
      this.dir = dir;
      this.path = path;
      this.unified = unified;
      this.inPod = inPod;
    }

    /** Its directory in the hierarchy that was searched. */
    public Path dir() {
      return dir.toPath();
    }

    /** Whether it is a cgroup v2. */
    public boolean isUnified() {
      return unified;
    }

    boolean exists() {
      return dir.isDirectory();
    }
  }

  /** Searches, on cgroup v1, the hierarchy of this controller. */
  public CgroupIndex(Path mount, String controller) {
    this.mount = mount;
    this.controller = controller;
  }

  /** Where the shipped pods have the node's cgroups, or else this process's own view. */
  public static Path standardMount() {
    return Files.isDirectory(HOST_MOUNT) ? HOST_MOUNT : Path.of("/sys/fs/cgroup");
  }

  /** By the UID that the kubelet knows. */
  public synchronized Optional<Cgroup> pod(String uid) throws IOException {
    if (existing(pods, uid) == null) {
      search();
    }
    return Optional.ofNullable(pods.get(uid));
  }

  /** By the runtime's ID, without a scheme. */
  public synchronized Optional<Cgroup> container(String podUid, String id) throws IOException {
    Cgroup found = known(podUid, id);
    if (found == null) {
      search();
      found = known(podUid, id);
    }
    return Optional.ofNullable(found);
  }

  /** The UIDs of the pods that have a cgroup now. */
  public synchronized Set<String> podUids() throws IOException {
    search();
    return Set.copyOf(pods.keySet());
  }

  /** The directories in which the kubelet makes pods' cgroups, as of the latest search. */
  public synchronized Set<Path> podParents() {
    return podParents;
  }

  /** Whether a process lives anywhere in the pod's cgroup, be it only its sandbox's. */
  public boolean hasProcesses(String podUid) throws IOException {
    Deque<Cgroup> open = new ArrayDeque<>(pod(podUid).stream().toList());
    while (!open.isEmpty()) {
      Cgroup cgroup = open.remove();
      if (!KernelFile.find(cgroup.dir(), "cgroup.procs")
          .map(KernelFile::text)
          .orElse("")
          .isEmpty()) {
        return true;
      }
      open.addAll(children(cgroup, true));
    }
    return false;
  }

  private @Nullable Cgroup known(String podUid, String id) {
    Cgroup pod = pods.get(podUid);
    Cgroup found = existing(loose, id);
    if (found != null || pod == null) {
      return found;
    }
    found = existing(pod.containers, id);
    if (found != null) {
      return found;
    }
    Map<String, Cgroup> containers = new HashMap<>();
    for (Cgroup child : children(pod, true)) {
      Matcher name = CONTAINER.matcher(child.dir.getName());
      if (name.matches()) {
        keep(containers, pod.containers, name.group(1), child);
      }
    }
    pod.containers = containers;
    return containers.get(id);
  }

  /**
   * It enters no pod, container or user's session. Their owners may name cgroups as they like, and
   * could pass one off as another pod's.
   */
  private void search() throws IOException {
    boolean unified =
        Files.exists(mount.resolve("cgroup.controllers"))
            || !Files.isDirectory(mount.resolve(controller));
    File top = (unified ? mount : mount.resolve(controller)).toFile();
    Map<String, Cgroup> newPods = new HashMap<>();
    Map<String, Cgroup> newLoose = new HashMap<>();
    Set<Path> parents = new HashSet<>();
    Deque<Cgroup> open = new ArrayDeque<>(List.of(new Cgroup(top, "", unified, false)));
    while (!open.isEmpty()) {
      Cgroup parent = open.remove();
      boolean holdsPods = parent.path.contains("kubepods");
      if (holdsPods) {
        parents.add(parent.dir());
      }
      for (Cgroup child : children(parent, false)) {
        String name = child.dir.getName();
        Matcher pod = POD.matcher(name);
        Matcher container = CONTAINER.matcher(name);
        if (pod.matches() && holdsPods) {
          String uid = pod.group(1) != null ? pod.group(1) : pod.group(2).replace('_', '-');
          keep(newPods, pods, uid, child);
        } else if (container.matches()
            // containerd's own place, under a kubelet that makes no cgroups for pods
            && (parent.path.equals("/k8s.io") || FULL_ID.matcher(container.group(1)).matches())) {
          keep(newLoose, loose, container.group(1), child);
        } else if (!name.equals("user.slice")) {
          open.add(child);
        }
      }
    }
    pods = newPods;
    loose = newLoose;
    podParents = Set.copyOf(parents);
    if (pods.isEmpty() && loose.isEmpty() && !isWholeTree(top, unified)) {
      throw new IOException(
          "%s does not hold the node's cgroups; mount the node's /sys/fs/cgroup at %s"
              .formatted(mount, HOST_MOUNT));
    }
  }

  /** Only a true root lacks {@code cgroup.type} on v2, and has {@code release_agent} on v1. */
  private static boolean isWholeTree(File top, boolean unified) {
    return top.isDirectory()
        && (unified
            ? !new File(top, "cgroup.type").exists()
            : new File(top, "release_agent").exists() || !new File(top, "cgroup.procs").exists());
  }

  private static List<Cgroup> children(Cgroup parent, boolean inPod) {
    List<Cgroup> children = new ArrayList<>();
    String[] names = parent.dir.list();
    for (String name : names == null ? new String[0] : names) {
      File dir = new File(parent.dir, name);
      if (dir.isDirectory()) {
        children.add(new Cgroup(dir, parent.path + "/" + name, parent.unified, inPod));
      }
    }
    return children;
  }

  /** Keeps the old entry, and its rate, for a cgroup that has stayed where it was. */
  private static void keep(
      Map<String, Cgroup> found, Map<String, Cgroup> before, String key, Cgroup cgroup) {
    Cgroup old = before.get(key);
    found.putIfAbsent(key, old != null && old.dir.equals(cgroup.dir) ? old : cgroup);
  }

  private static @Nullable Cgroup existing(Map<String, Cgroup> cgroups, String key) {
    Cgroup found = cgroups.get(key);
    return found != null && found.exists() ? found : null;
  }
}
