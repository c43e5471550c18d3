package io.davit.dra;

import io.davit.dra.internal.claim.ClaimObject;
import io.davit.dra.internal.claim.Parameters;
import io.fabric8.kubernetes.api.model.resource.v1.ResourceClaim;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.util.List;

/** A claim to prepare, as just read from the API server. */
public final class DraClaim {
  private final ClaimObject object;

  DraClaim(ClaimObject object) {
    this.object = object;
  }

  /** The claim's namespace. */
  public String namespace() {
    return object.id().namespace();
  }

  /** The claim's name, which a later claim may use again. */
  public String name() {
    return object.id().name();
  }

  /** What identifies the claim. */
  public String uid() {
    return object.id().uid();
  }

  /** Its devices of this driver. */
  public List<AllocatedDevice> devices() {
    return object.devices();
  }

  /**
   * The device's opaque parameters, as a record of the driver's own: {@code defaults}, with the
   * fields that the DeviceClass sets, and then with those that the claim sets. {@code apiVersion}
   * and {@code kind} are ignored unless the record has them.
   *
   * @throws IllegalArgumentException naming a field that is unknown or of the wrong type, or with
   *     what the record's constructor threw. Let it pass, and the pod's events show it
   */
  public <T extends Record> T parameters(AllocatedDevice device, T defaults) {
    return Parameters.decode(device, defaults);
  }

  /** A new copy of the whole object. The first use loads fabric8's model, which takes a while. */
  public ResourceClaim resource() {
    return Model.SERIALIZATION.convertValue(object.json(), ResourceClaim.class);
  }

  private static final class Model {
    static final KubernetesSerialization SERIALIZATION = new KubernetesSerialization();
  }

  @Override
  public String toString() {
    return object.id().toString();
  }
}
