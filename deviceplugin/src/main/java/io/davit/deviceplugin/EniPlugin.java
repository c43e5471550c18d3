package io.davit.deviceplugin;

import io.davit.skeleton.PluginContext;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.function.IntSupplier;
import org.jspecify.annotations.Nullable;

/**
 * One of Cello's three network interface resources: a number of healthy devices, named {@code
 * <resource name>-<i>} from 0, that add nothing to a container.
 *
 * <pre>{@code
 * DevicePluginManager.builder().add(EniPlugin.shared(pool::freeAddresses)).build();
 * }</pre>
 *
 * <p>The lister gives the number, and is asked at each of the manager's polls. A negative number
 * counts as 0.
 */
public final class EniPlugin implements DevicePlugin {
  /** Cello's period between calls of the lister, and so the longest that an update lasts there. */
  private static final Duration UPDATE_LIFETIME = Duration.ofMinutes(3);

  private static final int NOT_ASKED = -1;

  private final String resourceName;
  private final IntSupplier lister;
  private @Nullable PluginContext context;
  private List<Device> devices = List.of();
  private int count;
  private int listed = NOT_ASKED;
  private boolean updatePending;
  private @Nullable Long updatedAt;

  private EniPlugin(String name, IntSupplier lister) {
    this.resourceName = "vke.volcengine.com/" + name;
    this.lister = Objects.requireNonNull(lister, resourceName + " needs a lister");
  }

  /** {@code vke.volcengine.com/eni}: a whole interface for each pod. */
  public static EniPlugin exclusive(IntSupplier lister) {
    return new EniPlugin("eni", lister);
  }

  /** {@code vke.volcengine.com/eni-ip}: an address on a shared interface. */
  public static EniPlugin shared(IntSupplier lister) {
    return new EniPlugin("eni-ip", lister);
  }

  /** {@code vke.volcengine.com/branch-eni}: a branch of the trunk interface. */
  public static EniPlugin branch(IntSupplier lister) {
    return new EniPlugin("branch-eni", lister);
  }

  /**
   * Offers this many devices at once, without asking the lister. The number holds until the
   * lister's answer changes, or for three minutes. It never blocks, and the last call wins.
   */
  public void update(int count) {
    PluginContext running;
    synchronized (this) {
      this.count = Math.max(0, count);
      updatePending = true;
      running = context;
    }
    if (running != null) {
      running.changed();
    }
  }

  @Override
  public String resourceName() {
    return resourceName;
  }

  @Override
  public synchronized void start(PluginContext context) {
    this.context = context;
  }

  @Override
  public List<Device> devices() {
    synchronized (this) {
      if (updatePending) {
        updatePending = false;
        updatedAt = now();
        return offer();
      }
    }
    int answer = Math.max(0, lister.getAsInt());
    synchronized (this) {
      boolean updateHolds =
          updatedAt != null
              && now() - updatedAt < UPDATE_LIFETIME.toNanos()
              && (listed == NOT_ASKED || listed == answer);
      listed = answer;
      if (!updatePending && !updateHolds) {
        updatedAt = null;
        count = answer;
      }
      return offer();
    }
  }

  private long now() {
    return context == null ? System.nanoTime() : context.scheduler().nanoTime();
  }

  private List<Device> offer() {
    if (devices.size() != count) {
      devices = Device.of(resourceName).shares(count);
    }
    return devices;
  }
}
