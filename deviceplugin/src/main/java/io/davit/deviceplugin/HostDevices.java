package io.davit.deviceplugin;

import static com.google.common.base.Preconditions.checkArgument;
import static com.google.common.base.Preconditions.checkState;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.deviceplugin.internal.host.Group;
import io.davit.deviceplugin.internal.host.HostScanner;
import io.davit.node.Machine;
import io.davit.skeleton.PluginContext;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * A ready plugin for the host's device nodes, built from a description. It follows hot-plug at
 * once, and takes each device's NUMA node from sysfs.
 *
 * <pre>{@code
 * HostDevices.builder("example.com/capture")
 *     .group(HostPath.node("/dev/snd/controlC*"), HostPath.node("/dev/snd/pcmC*D0c"))
 *     .build()
 * }</pre>
 *
 * <p>In a pod, mount what the patterns name, such as {@code /dev}, at the host's own paths.
 */
public final class HostDevices implements DevicePlugin {
  /** About as many of the longest IDs as fit in one message to the kubelet. */
  private static final int MAX_SHARES = 50_000;

  private final String resourceName;
  private final HostScanner scanner;
  private final AllocationPolicy policy;
  private final Set<String> hooks = new HashSet<>();
  private volatile @Nullable PluginContext context;

  private HostDevices(Builder builder) {
    resourceName = builder.resourceName;
    scanner = new HostScanner(resourceName, List.copyOf(builder.groups), builder.machine);
    policy = builder.policy;
    if (policy != AllocationPolicy.SPREAD) {
      hooks.add("preferredAllocation");
    }
    // A container must not restart on the old node of a USB device that was plugged in again.
    // With this hook, an ID that is no longer offered is refused.
    if (builder.groups.stream()
        .flatMap(group -> group.members().stream())
        .anyMatch(member -> member.usb != null)) {
      hooks.add("preStart");
    }
  }

  /** Begins a description of the resource that pods request by this name. */
  public static Builder builder(String resourceName) {
    return new Builder(resourceName);
  }

  @Override
  public String resourceName() {
    return resourceName;
  }

  @Override
  public Set<String> hooks() {
    return Set.copyOf(hooks);
  }

  @Override
  public void start(PluginContext context) {
    this.context = context;
  }

  @Override
  public synchronized List<Device> devices() throws IOException {
    List<Device> devices = scanner.scan();
    PluginContext running = context;
    if (running != null) {
      running.watch(scanner.watched());
    }
    return devices;
  }

  @Override
  public List<Device> preferredAllocation(List<Device> available, List<Device> required, int size) {
    return policy.choose(available, required, size);
  }

  /** A description: one or more groups, whose devices are all offered as one resource. */
  public static final class Builder {
    private final String resourceName;
    private final List<Group> groups = new ArrayList<>();
    private AllocationPolicy policy = AllocationPolicy.SPREAD;
    private Machine machine = Machine.local();

    private Builder(String resourceName) {
      this.resourceName = resourceName;
    }

    /**
     * Adds devices that each consist of one match of every member. Matches are paired by their
     * hardware in sysfs, else by the first number in their names, else in alphabetical order.
     */
    @CanIgnoreReturnValue
    public Builder group(HostPath... members) {
      return group(1, members);
    }

    /** As {@link #group(HostPath...)}, for this many containers at a time on each device. */
    @CanIgnoreReturnValue
    public Builder group(int shares, HostPath... members) {
      checkArgument(
          shares >= 1 && shares <= MAX_SHARES, "count %s must be from 1 to %s", shares, MAX_SHARES);
      checkArgument(members.length > 0, "a group of %s needs at least one member", resourceName);
      groups.add(new Group(Arrays.stream(members).map(HostPath::member).toList(), shares));
      return this;
    }

    /** Which devices a container should get. The default is {@link AllocationPolicy#SPREAD}. */
    @CanIgnoreReturnValue
    public Builder policy(AllocationPolicy policy) {
      this.policy = policy;
      return this;
    }

    /** Where USB devices and NUMA nodes are looked up. The default is {@link Machine#local}. */
    @CanIgnoreReturnValue
    public Builder machine(Machine machine) {
      this.machine = machine;
      return this;
    }

    /** The plugin, for a {@link DevicePluginManager}. */
    public HostDevices build() {
      checkState(!groups.isEmpty(), "%s needs at least one group", resourceName);
      return new HostDevices(this);
    }
  }
}
