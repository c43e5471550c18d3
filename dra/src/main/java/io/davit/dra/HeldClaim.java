package io.davit.dra;

import io.davit.dra.internal.claim.Parameters;
import java.util.List;

/**
 * A claim whose prepare began and whose unprepare has not yet succeeded, as remembered on disk. The
 * API object may be gone. The constructor is not API; tests use {@link #of}.
 *
 * @param namespace the claim's namespace
 * @param name the claim's name
 * @param uid what identifies the claim
 * @param allocated its devices as {@code prepare} saw them; empty if its record was lost
 */
public record HeldClaim(
    String namespace, String name, String uid, List<AllocatedDevice> allocated) {
  /** Copies the list. */
  public HeldClaim {
    allocated = List.copyOf(allocated);
  }

  /** A claim that holds these devices. */
  public static HeldClaim of(
      String namespace, String name, String uid, AllocatedDevice... devices) {
    return new HeldClaim(namespace, name, uid, List.of(devices));
  }

  /** The names of the devices that it has for use. Other claims may share a shared one. */
  public List<String> devices() {
    return names(false);
  }

  /** The names of those that it has with admin access, which another claim may be using. */
  public List<String> adminDevices() {
    return names(true);
  }

  /**
   * What {@link DraClaim#parameters} gave for the device. So that no claim is stuck for good, it
   * ignores fields that the record has since lost, and gives the defaults where that method threw.
   */
  public <T extends Record> T parameters(AllocatedDevice device, T defaults) {
    return Parameters.recall(device, defaults);
  }

  private List<String> names(boolean adminAccess) {
    return allocated.stream()
        .filter(device -> device.adminAccess() == adminAccess)
        .map(AllocatedDevice::name)
        .distinct()
        .toList();
  }
}
