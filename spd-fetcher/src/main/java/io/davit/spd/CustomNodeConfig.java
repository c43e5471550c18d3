package io.davit.spd;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.davit.spd.internal.Fields;
import java.util.List;
import tools.jackson.databind.node.ObjectNode;

/**
 * A node's CNC, in which Katalyst's controller lists the current hash of each profile and
 * configuration that the node uses. Immutable. Fields that this class does not know are kept in
 * {@link #toJson()}.
 */
public final class CustomNodeConfig {
  /** An object and its current hash. The type is empty for profiles. */
  public record Target(
      String group, String version, String resource, String namespace, String name, String hash) {}

  private final byte[] json;
  private final String name;
  private final List<Target> serviceProfiles;
  private final List<Target> customConfigs;

  /** Takes the tree over. Throws {@link IllegalArgumentException} if it is not a CNC. */
  CustomNodeConfig(ObjectNode tree) {
    json = Fields.compact(tree);
    name = Fields.of(tree).get("metadata").text("name");
    Fields status = Fields.of(tree).get("status");
    serviceProfiles = status.get("serviceProfileConfigList").list(CustomNodeConfig::target);
    customConfigs = status.get("katalystCustomConfigList").list(CustomNodeConfig::target);
  }

  private static Target target(Fields entry) {
    Fields type = entry.get("configType");
    return new Target(
        type.text("group"),
        type.text("version"),
        type.text("resource"),
        entry.text("configNamespace"),
        entry.text("configName"),
        entry.text("hash"));
  }

  /** The name of the node. */
  public String name() {
    return name;
  }

  /** The entries of {@code status.serviceProfileConfigList}. */
  public List<Target> serviceProfiles() {
    return serviceProfiles;
  }

  /** The entries of {@code status.katalystCustomConfigList}. */
  public List<Target> customConfigs() {
    return customConfigs;
  }

  /** The whole object as the API server sent it, less {@code metadata.managedFields}. */
  public String toJson() {
    return new String(json, UTF_8);
  }

  @Override
  public String toString() {
    return name + " with " + serviceProfiles.size() + " profiles";
  }
}
