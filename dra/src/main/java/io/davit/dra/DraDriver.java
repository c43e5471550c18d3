package io.davit.dra;

import io.davit.skeleton.GenericPlugin;
import java.util.List;

/**
 * A driver for the devices of one node. {@link DraDriverManager} registers it, publishes its
 * devices, fetches and remembers claims, and writes their CDI files.
 *
 * <p>Every method runs on a worker thread and may block. Calls for one claim never overlap, even
 * between two instances of the driver. Calls for different claims may, and so may {@link
 * #devices()}; declare the methods {@code synchronized} if they share state.
 */
public interface DraDriver extends GenericPlugin {
  /**
   * The driver's name: a DNS subdomain of at most 63 characters, such as {@code gpu.example.com}.
   */
  @Override
  String name();

  /**
   * Lists every device, in the order in which the scheduler should try them. Called at each poll
   * and after {@code changed()} on the context; only a difference is published. If it throws, hangs
   * or names a device twice, the driver is not ready and its devices' health is unknown. After 15
   * seconds of that, they are published as unhealthy.
   */
  List<DraDevice> devices() throws Exception;

  /**
   * Readies devices that have {@linkplain DraDevice#withBindingConditions binding conditions},
   * while the scheduler holds their pod back. It has ten minutes. A return sets the claim's binding
   * conditions. A throw sets the first failure condition, and the scheduler chooses again. It may
   * be repeated, and {@link #unprepare} follows it even if no pod ever comes.
   *
   * <p>A driver that does not override it leaves the conditions to some other controller.
   */
  default void bind(DraClaim claim) throws Exception {}

  /**
   * Sets up the devices of a claim, before the first pod that uses it starts. The claim exists, is
   * the one the kubelet meant, and has at least one device, each of which {@link #devices()}
   * listed. No other claim holds them, or too much of what they share.
   *
   * <p>After a success it is not called again for that claim until the node reboots or the claim's
   * CDI file is lost. A throw fails this claim alone, and the kubelet tries again later. So it must
   * cope with what an earlier call left behind.
   */
  Preparation prepare(DraClaim claim) throws Exception;

  /**
   * Undoes {@link #prepare}, after the last pod that uses the claim has ended. It follows every
   * prepare that began, also one that failed, was cut short by a crash, or ran before a reboot. It
   * is never called for other claims.
   *
   * <p>A throw keeps the claim held and the pod terminating, and the call is repeated. A driver
   * whose {@code prepare} only describes container edits has nothing to undo.
   */
  void unprepare(HeldClaim claim) throws Exception;
}
