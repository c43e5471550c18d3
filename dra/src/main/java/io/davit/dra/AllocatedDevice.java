package io.davit.dra;

import java.util.List;
import java.util.Map;

/**
 * A device that the scheduler gave to a claim.
 *
 * @param name the name of the {@link DraDevice}
 * @param request the claim's request that it satisfies, as {@code request} or {@code
 *     request/subrequest}
 * @param adminAccess whether the claim only monitors or manages the device, which another claim may
 *     be using; do not reset it then
 * @param configs the opaque parameters for this driver that apply to the request, as parsed JSON,
 *     weakest first: the DeviceClass's, then the claim's. Users write them, so validate them
 */
public record AllocatedDevice(
    String name, String request, boolean adminAccess, List<Map<String, Object>> configs) {
  /** Copies the list. */
  public AllocatedDevice {
    configs = List.copyOf(configs);
  }
}
