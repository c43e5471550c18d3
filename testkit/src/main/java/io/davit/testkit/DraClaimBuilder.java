package io.davit.testkit;

import static com.google.common.base.Preconditions.checkState;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.proto.dra.Claim;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;

/**
 * A ResourceClaim in {@code default}, as the scheduler leaves it. What concerns one device goes to
 * the device that was added last.
 *
 * <pre>{@code
 * Claim claim =
 *     DraClaimBuilder.of("mine", "gpu.example.com", "node-1")
 *         .device("gpu", "gpu-0")
 *         .share(Map.of("memory", "10Gi"))
 *         .parameters(Map.of("mode", "COMPUTE"))
 *         .putInto(api);
 * kubelet.prepare("pod-1", "gpu.example.com", claim);
 * }</pre>
 */
public final class DraClaimBuilder {
  private final String name;
  private final String driver;
  private final String node;
  private final ObjectNode metadata = JsonMapper.shared().createObjectNode();
  private final ObjectNode status = JsonMapper.shared().createObjectNode();
  private final ArrayNode results = status.withArray("/allocation/devices/results");

  private DraClaimBuilder(String name, String driver, String node) {
    this.name = name;
    this.driver = driver;
    this.node = node;
  }

  /** A claim for devices of this driver on this node. */
  public static DraClaimBuilder of(String name, String driver, String node) {
    return new DraClaimBuilder(name, driver, node);
  }

  /** Adds a device of the node's own pool, for a {@code request} or {@code request/subrequest}. */
  @CanIgnoreReturnValue
  public DraClaimBuilder device(String request, String device) {
    results.addObject().put("request", request).put("driver", driver).put("device", device);
    lastDevice().put("pool", node);
    return this;
  }

  /** The device is in the pool that its driver names so. */
  @CanIgnoreReturnValue
  public DraClaimBuilder inPool(String pool) {
    lastDevice().put("pool", node + "/" + pool);
    return this;
  }

  /** The claim only monitors or manages the device. */
  @CanIgnoreReturnValue
  public DraClaimBuilder adminAccess() {
    lastDevice().put("adminAccess", true);
    return this;
  }

  /** The claim has a share of the device, with a new ID and these amounts of its capacities. */
  @CanIgnoreReturnValue
  public DraClaimBuilder share(Map<String, String> amounts) {
    ObjectNode device = lastDevice().put("shareID", UUID.randomUUID().toString());
    amounts.forEach(device.putObject("consumedCapacity")::put);
    return this;
  }

  /** The scheduler waits for these conditions of the device. */
  @CanIgnoreReturnValue
  public DraClaimBuilder bindingConditions(List<String> ready, List<String> failed) {
    ready.forEach(lastDevice().putArray("bindingConditions")::add);
    failed.forEach(lastDevice().putArray("bindingFailureConditions")::add);
    return this;
  }

  /** Adds opaque parameters of the claim, for these requests or, if none is named, for all. */
  @CanIgnoreReturnValue
  public DraClaimBuilder parameters(Map<String, ?> parameters, String... requests) {
    return config("FromClaim", parameters, requests);
  }

  /** As {@link #parameters}, from the DeviceClass. */
  @CanIgnoreReturnValue
  public DraClaimBuilder classParameters(Map<String, ?> parameters, String... requests) {
    return config("FromClass", parameters, requests);
  }

  /** Adds a pod that may use the claim. */
  @CanIgnoreReturnValue
  public DraClaimBuilder reservedFor(String podUid) {
    ObjectNode pod = status.withArrayProperty("reservedFor").addObject();
    pod.put("resource", "pods").put("name", podUid).put("uid", podUid);
    return this;
  }

  /** The claim was made from a template for this pod alone, which calls it {@code podClaimName}. */
  @CanIgnoreReturnValue
  public DraClaimBuilder fromTemplate(String podUid, String podClaimName) {
    metadata.putObject("annotations").put("resource.kubernetes.io/pod-claim-name", podClaimName);
    ObjectNode owner = metadata.putArray("ownerReferences").addObject().put("apiVersion", "v1");
    owner.put("kind", "Pod").put("name", podUid).put("uid", podUid);
    return reservedFor(podUid);
  }

  /**
   * Stores the claim, and the Node if it is absent.
   *
   * @return what {@link FakeKubelet#prepare} takes
   */
  @CanIgnoreReturnValue
  public Claim putInto(FakeApiServer api) {
    ObjectNode claim =
        api.get("resourceclaims", "default", name)
            .or(() ->
                api.get("resourceclaims", "default", api.putClaim(name, driver, node).getName()))
            .orElseThrow();
    claim.withObjectProperty("metadata").setAll(metadata);
    String uid =
        api.put("resourceclaims", claim.set("status", status)).at("/metadata/uid").asString();
    return Claim.newBuilder().setNamespace("default").setName(name).setUid(uid).build();
  }

  private DraClaimBuilder config(String source, Map<String, ?> parameters, String... requests) {
    ObjectNode config = status.withArray("/allocation/devices/config").addObject();
    List.of(requests).forEach(config.put("source", source).putArray("requests")::add);
    ObjectNode opaque = config.putObject("opaque").put("driver", driver);
    opaque.set("parameters", JsonMapper.shared().valueToTree(parameters));
    return this;
  }

  private ObjectNode lastDevice() {
    checkState(!results.isEmpty(), "claim %s has no device yet; call device first", name);
    return (ObjectNode) results.get(results.size() - 1);
  }
}
