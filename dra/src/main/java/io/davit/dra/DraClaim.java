package io.davit.dra;

import io.fabric8.kubernetes.api.model.resource.v1.ResourceClaim;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import tools.jackson.core.type.TypeReference;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** A claim to prepare, as just read from the API server. */
public final class DraClaim {
  private final JsonNode json;
  private final List<AllocatedDevice> devices;

  /** Picks the devices that the claim has from this driver's pool on this node. */
  DraClaim(JsonNode json, String driver, String pool) {
    this.json = json;
    JsonNode allocation = json.at("/status/allocation/devices");
    List<AllocatedDevice> ours = new ArrayList<>();
    for (JsonNode result : allocation.path("results")) {
      if (text(result, "/driver").equals(driver) && text(result, "/pool").equals(pool)) {
        String request = text(result, "/request");
        ours.add(
            new AllocatedDevice(
                text(result, "/device"),
                request,
                result.path("adminAccess").asBoolean(false),
                configs(allocation.path("config"), driver, request)));
      }
    }
    devices = List.copyOf(ours);
  }

  /** The claim's namespace. */
  public String namespace() {
    return text(json, "/metadata/namespace");
  }

  /** The claim's name, which a later claim may use again. */
  public String name() {
    return text(json, "/metadata/name");
  }

  /** What identifies the claim. */
  public String uid() {
    return text(json, "/metadata/uid");
  }

  /** Its devices of this driver. */
  public List<AllocatedDevice> devices() {
    return devices;
  }

  /** A new copy of the whole object. The first use loads fabric8's model, which takes a while. */
  public ResourceClaim resource() {
    return Model.SERIALIZATION.convertValue(json, ResourceClaim.class);
  }

  private static final class Model {
    static final KubernetesSerialization SERIALIZATION = new KubernetesSerialization();
  }

  /** The kubelet, and so a container, knows {@code request/subrequest} as {@code request}. */
  static String mainRequest(String request) {
    return request.split("/", 2)[0];
  }

  private static List<Map<String, Object>> configs(JsonNode all, String driver, String request) {
    List<Map<String, Object>> configs = new ArrayList<>();
    for (String source : List.of("FromClass", "FromClaim")) {
      for (JsonNode config : all) {
        List<String> requests =
            config.path("requests").valueStream().map(JsonNode::asString).toList();
        if (text(config, "/source").equals(source)
            && text(config, "/opaque/driver").equals(driver)
            && (requests.isEmpty()
                || requests.contains(request)
                || requests.contains(mainRequest(request)))) {
          configs.add(
              Collections.unmodifiableMap(
                  JsonMapper.shared()
                      .convertValue(
                          config.at("/opaque/parameters"),
                          new TypeReference<Map<String, Object>>() {})));
        }
      }
    }
    return configs;
  }

  private static String text(JsonNode node, String pointer) {
    return node.at(pointer).asString("");
  }

  @Override
  public String toString() {
    return HeldClaim.describe(namespace(), name(), uid());
  }
}
