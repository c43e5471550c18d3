package io.davit.node.internal;

import io.davit.core.PodView;
import io.davit.core.PodView.ContainerState;
import io.davit.core.PodView.ContainerStatus;
import io.davit.node.Usage;
import io.davit.node.internal.CgroupIndex.Cgroup;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.OptionalLong;
import java.util.function.Function;
import java.util.function.LongSupplier;
import java.util.stream.Stream;

/** Reads the usage of pods and containers from their cgroups. */
public final class PodUsageReader {
  private final String mount;
  private final CgroupIndex index;
  private final LongSupplier ticker;

  public PodUsageReader(Path mount, LongSupplier ticker) {
    this.mount = mount.toString();
    this.index = new CgroupIndex(mount, "memory");
    this.ticker = ticker;
  }

  public Optional<Usage> container(PodView pod, String name) throws IOException {
    ContainerStatus status = pod.containerStatus(name).orElse(null);
    return status == null || status.state() != ContainerState.RUNNING
        ? Optional.empty()
        : read(index.container(pod.kubeletUid(), status.runtimeId()));
  }

  public Optional<Usage> pod(PodView pod) throws IOException {
    if (pod.isFinished()) {
      return Optional.empty();
    }
    List<Usage> outside = new ArrayList<>();
    for (ContainerStatus status : running(pod)) {
      Optional<Cgroup> cgroup = index.container(pod.kubeletUid(), status.runtimeId());
      if (cgroup.isPresent() && cgroup.get().inPod) {
        break;
      }
      read(cgroup).ifPresent(outside::add);
    }
    return outside.isEmpty() ? read(index.pod(pod.kubeletUid())) : Optional.of(sum(outside));
  }

  private Optional<Usage> read(Optional<Cgroup> cgroup) throws IOException {
    return cgroup.isEmpty()
        ? Optional.empty()
        : CgroupUsage.read(mount, cgroup.get(), ticker.getAsLong());
  }

  private static List<ContainerStatus> running(PodView pod) {
    return Stream.of(
            pod.containerStatuses(), pod.initContainerStatuses(), pod.ephemeralContainerStatuses())
        .flatMap(List::stream)
        .filter(status -> status.state() == ContainerState.RUNNING)
        .toList();
  }

  /** For a pod that has no cgroup, or one that its containers are not in. */
  private static Usage sum(List<Usage> parts) {
    return new Usage(
        parts.stream().allMatch(part -> part.cpuTime().isPresent())
            ? parts.stream().flatMap(part -> part.cpuTime().stream()).reduce(Duration::plus)
            : Optional.empty(),
        parts.stream().allMatch(part -> part.cpuRate().isPresent())
            ? OptionalDouble.of(
                parts.stream().flatMapToDouble(part -> part.cpuRate().stream()).sum())
            : OptionalDouble.empty(),
        OptionalDouble.empty(),
        Optional.empty(),
        sum(parts, Usage::memoryUsed),
        sum(parts, Usage::workingSet),
        OptionalLong.empty(),
        sum(parts, Usage::oomKills),
        Optional.empty(),
        Optional.empty(),
        Optional.empty());
  }

  private static OptionalLong sum(List<Usage> parts, Function<Usage, OptionalLong> value) {
    return parts.stream().map(value).allMatch(OptionalLong::isPresent)
        ? OptionalLong.of(parts.stream().map(value).mapToLong(OptionalLong::getAsLong).sum())
        : OptionalLong.empty();
  }
}
