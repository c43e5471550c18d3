package io.davit.dra;

import io.davit.core.internal.text.Errors;
import java.util.List;

/**
 * A claim whose prepare began and whose unprepare has not yet succeeded, as remembered on disk. The
 * API object may be gone.
 *
 * @param namespace the claim's namespace
 * @param name the claim's name
 * @param uid what identifies the claim
 * @param devices the names of the devices it was given for use; empty if its record was lost
 * @param adminDevices the names of those it was given with admin access, which another claim may be
 *     using
 */
public record HeldClaim(
    String namespace, String name, String uid, List<String> devices, List<String> adminDevices) {
  /** Copies the lists. */
  public HeldClaim {
    devices = List.copyOf(devices);
    adminDevices = List.copyOf(adminDevices);
  }

  static String describe(String namespace, String name, String uid) {
    return Errors.oneLine("claim " + namespace + "/" + name + " (UID " + uid + ")");
  }

  String describe() {
    return describe(namespace, name, uid);
  }
}
