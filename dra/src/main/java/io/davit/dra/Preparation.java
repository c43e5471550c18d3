package io.davit.dra;

import com.google.common.collect.ImmutableList;
import io.davit.dra.internal.claim.ClaimSetup;
import io.davit.dra.internal.claim.ClaimSetup.ForDevice;
import io.davit.skeleton.CdiEdits;
import io.davit.skeleton.internal.CdiNames;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Function;
import java.util.function.UnaryOperator;

/**
 * What containers get from a prepared claim. A container that names one request of the claim gets
 * only that request's devices. Where its devices give one variable different values, it gets them
 * joined with commas. Immutable; each {@code with} method returns a copy.
 */
public final class Preparation {
  private static final Preparation NONE =
      new Preparation(new ClaimSetup(Map.of(), CdiEdits.none(), false));

  final ClaimSetup setup;

  private Preparation(ClaimSetup setup) {
    this.setup = setup;
  }

  /** Changes nothing in containers. */
  public static Preparation none() {
    return NONE;
  }

  /** Gives each device of the claim the edits that the function returns for it. */
  public static Preparation of(DraClaim claim, Function<AllocatedDevice, CdiEdits> edits) {
    Preparation preparation = NONE;
    for (AllocatedDevice device : claim.devices()) {
      preparation = preparation.withEdits(device, edits.apply(device));
    }
    return preparation;
  }

  /** Sets the edits for containers that get this device. */
  public Preparation withEdits(AllocatedDevice device, CdiEdits deviceEdits) {
    return with(device, old -> new ForDevice(deviceEdits, old.cdiDevices(), old.report()));
  }

  /** Sets edits that apply once to a container that gets any of the claim's devices. */
  public Preparation withCommonEdits(CdiEdits commonEdits) {
    return new Preparation(new ClaimSetup(setup.devices(), commonEdits, setup.metadataFiles()));
  }

  /** Adds a CDI device that some other file defines, as {@code vendor/class=name}. */
  public Preparation withCdiDevice(AllocatedDevice device, String qualifiedName) {
    ImmutableList<String> names =
        ImmutableList.<String>builder()
            .addAll(setup.of(device).cdiDevices())
            .add(CdiNames.checkQualified(qualifiedName))
            .build();
    return with(device, old -> new ForDevice(old.edits(), names, old.report()));
  }

  /** Reports on the device in the claim's status, before any pod starts. */
  public Preparation withStatus(AllocatedDevice device, DeviceStatus status) {
    return with(device, old -> new ForDevice(old.edits(), old.cdiDevices(), status.report));
  }

  /**
   * Gives containers a file for each of their requests, with its devices' attributes and network
   * data, under {@code /var/run/kubernetes.io/dra-device-attributes}.
   */
  public Preparation withMetadataFiles() {
    return new Preparation(new ClaimSetup(setup.devices(), setup.commonEdits(), true));
  }

  private Preparation with(AllocatedDevice device, UnaryOperator<ForDevice> change) {
    Map<AllocatedDevice, ForDevice> devices = new HashMap<>(setup.devices());
    devices.put(device, change.apply(setup.of(device)));
    return new Preparation(new ClaimSetup(devices, setup.commonEdits(), setup.metadataFiles()));
  }
}
