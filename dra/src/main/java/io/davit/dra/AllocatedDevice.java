package io.davit.dra;

import io.davit.core.Quantity;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * A device, or a share of one, that the scheduler gave to a claim. The constructor grows with
 * Kubernetes and is not API; tests use {@link #of}.
 *
 * @param name the name of the {@link DraDevice}
 * @param pool as given to {@link DraDevice#inPool}, or else empty
 * @param request the claim's request that it satisfies, as {@code request} or {@code
 *     request/subrequest}
 * @param adminAccess whether the claim only monitors or manages the device, which another claim may
 *     be using; do not reset it then
 * @param shareId what tells this share of a {@linkplain DraDevice#shared shared} device from the
 *     others. It is empty when the claim has the whole device
 * @param consumedCapacity how much of each capacity the share has, which the driver must enforce
 * @param configs the opaque parameters for this driver that apply to the request, as parsed JSON,
 *     weakest first: the DeviceClass's, then the claim's. {@link DraClaim#parameters} decodes them
 */
public record AllocatedDevice(
    String name,
    String pool,
    String request,
    boolean adminAccess,
    Optional<String> shareId,
    Map<String, Quantity> consumedCapacity,
    List<Map<String, Object>> configs) {
  /** Copies the collections. */
  public AllocatedDevice {
    consumedCapacity = Map.copyOf(consumedCapacity);
    configs = List.copyOf(configs);
  }

  /** A whole device of the node's own pool, with no parameters. */
  public static AllocatedDevice of(String name, String request) {
    return new AllocatedDevice(name, "", request, false, Optional.empty(), Map.of(), List.of());
  }
}
