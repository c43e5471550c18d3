package io.davit.dra;

import com.google.common.collect.ImmutableListMultimap;
import io.davit.skeleton.CdiEdits;
import io.davit.skeleton.internal.CdiNames;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;

/**
 * What containers get from a prepared claim. A container that names one request of the claim gets
 * only that request's devices. Immutable; each {@code with} method returns a copy.
 */
public final class Preparation {
  private static final Preparation NONE =
      new Preparation(Map.of(), CdiEdits.none(), ImmutableListMultimap.of());

  private final Map<AllocatedDevice, CdiEdits> edits;
  private final CdiEdits commonEdits;
  private final ImmutableListMultimap<AllocatedDevice, String> cdiDevices;

  private Preparation(
      Map<AllocatedDevice, CdiEdits> edits,
      CdiEdits commonEdits,
      ImmutableListMultimap<AllocatedDevice, String> cdiDevices) {
    this.edits = edits;
    this.commonEdits = commonEdits;
    this.cdiDevices = cdiDevices;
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
    Map<AllocatedDevice, CdiEdits> copy = new HashMap<>(edits);
    copy.put(device, deviceEdits);
    return new Preparation(Map.copyOf(copy), commonEdits, cdiDevices);
  }

  /** Sets edits that apply once to a container that gets any of the claim's devices. */
  public Preparation withCommonEdits(CdiEdits commonEdits) {
    return new Preparation(edits, commonEdits, cdiDevices);
  }

  /** Adds a CDI device that some other file defines, as {@code vendor/class=name}. */
  public Preparation withCdiDevice(AllocatedDevice device, String qualifiedName) {
    return new Preparation(
        edits,
        commonEdits,
        ImmutableListMultimap.<AllocatedDevice, String>builder()
            .putAll(cdiDevices)
            .put(device, CdiNames.checkQualified(qualifiedName))
            .build());
  }

  CdiEdits edits(AllocatedDevice device) {
    return edits.getOrDefault(device, CdiEdits.none());
  }

  CdiEdits commonEdits() {
    return commonEdits;
  }

  List<String> cdiDevices(AllocatedDevice device) {
    return cdiDevices.get(device);
  }

  Set<AllocatedDevice> devices() {
    Set<AllocatedDevice> devices = new HashSet<>(edits.keySet());
    devices.addAll(cdiDevices.keySet());
    return devices;
  }
}
