package io.davit.nri;

import static com.google.common.base.Preconditions.checkArgument;

import io.davit.core.internal.text.Errors;
import io.davit.proto.nri.LinuxCPU;
import io.davit.proto.nri.LinuxMemory;
import io.davit.proto.nri.LinuxResources;
import io.davit.proto.nri.OptionalInt64;
import io.davit.proto.nri.OptionalUInt64;
import io.davit.skeleton.CpuSet;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Settings of a container's cgroup. What is not set stays as it is. Immutable: each {@code with}
 * method returns a copy.
 */
public final class Resources {
  private static final Resources EMPTY = new Resources(LinuxResources.getDefaultInstance());
  private static final Pattern CGROUP_FILE = Pattern.compile("[a-z_]+(\\.\\w+)+");

  /** The kubelet's period, and the least quota that the kernel takes. */
  private static final long PERIOD_MICROS = 100_000;

  private static final long MIN_QUOTA_MICROS = 1000;

  private final LinuxResources settings;

  private Resources(LinuxResources settings) {
    this.settings = settings;
  }

  /** Changes nothing. */
  public static Resources empty() {
    return EMPTY;
  }

  /** Confines the container to these CPUs. To undo that, name every CPU. */
  public Resources withCpus(CpuSet cpus) {
    checkArgument(!cpus.isEmpty(), "a container's set of CPUs must not be empty");
    return with(LinuxCPU.newBuilder().setCpus(cpus.toString()));
  }

  /** Confines the container's memory to these NUMA nodes. To undo that, name every node. */
  public Resources withMems(CpuSet nodes) {
    checkArgument(!nodes.isEmpty(), "a container's set of memory nodes must not be empty");
    return with(LinuxCPU.newBuilder().setMems(nodes.toString()));
  }

  /** Limits CPU time, in CPUs: 0.5 is Kubernetes' {@code 500m}. */
  public Resources withCpuLimit(double cpus) {
    checkArgument(cpus > 0 && cpus <= 1e6, "CPU limit %s must be above 0, up to a million", cpus);
    long quota = Math.max(MIN_QUOTA_MICROS, Math.round(cpus * PERIOD_MICROS));
    return with(
        LinuxCPU.newBuilder()
            .setQuota(OptionalInt64.newBuilder().setValue(quota))
            .setPeriod(OptionalUInt64.newBuilder().setValue(PERIOD_MICROS)));
  }

  /** Sets the container's weight among busy ones. A request of one CPU is 1024 shares. */
  public Resources withCpuShares(int shares) {
    checkArgument(shares >= 2 && shares <= 262_144, "CPU shares %s must be 2 to 262144", shares);
    return with(LinuxCPU.newBuilder().setShares(OptionalUInt64.newBuilder().setValue(shares)));
  }

  /** Limits memory. The runtime then allows no swap. */
  public Resources withMemoryLimit(long bytes) {
    checkArgument(bytes > 0, "memory limit %s must be positive", bytes);
    LinuxMemory.Builder memory =
        LinuxMemory.newBuilder().setLimit(OptionalInt64.newBuilder().setValue(bytes));
    return new Resources(settings.toBuilder().setMemory(memory).build());
  }

  /**
   * Sets a file of cgroup v2, such as {@code memory.high}. On cgroup v1 the container then fails to
   * start.
   */
  public Resources withUnified(String file, String value) {
    checkArgument(
        CGROUP_FILE.matcher(file).matches(),
        "cgroup file %s must be a name such as memory.high",
        Errors.quote(file));
    return new Resources(settings.toBuilder().putUnified(file, value).build());
  }

  /** These settings and the others, which win where both set the same. */
  public Resources and(Resources others) {
    return new Resources(settings.toBuilder().mergeFrom(others.settings).build());
  }

  private Resources with(LinuxCPU.Builder cpu) {
    return new Resources(settings.toBuilder().mergeCpu(cpu.build()).build());
  }

  /** The settings as the runtime gets them. */
  public LinuxResources toProto() {
    return settings;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Resources resources && settings.equals(resources.settings);
  }

  @Override
  public int hashCode() {
    return settings.hashCode();
  }

  @Override
  public String toString() {
    return settings.toString();
  }
}
