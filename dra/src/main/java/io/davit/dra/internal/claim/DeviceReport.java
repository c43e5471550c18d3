package io.davit.dra.internal.claim;

import org.jspecify.annotations.Nullable;
import tools.jackson.databind.node.JsonNodeFactory;
import tools.jackson.databind.node.ObjectNode;

/**
 * What a driver reports about an allocated device. Nobody changes the trees.
 *
 * @param status the {@code conditions}, {@code data} and {@code networkData} of its status entry
 * @param attributes for its metadata file, in place of the listed ones
 */
public record DeviceReport(ObjectNode status, @Nullable ObjectNode attributes) {
  public static ObjectNode condition(String type, boolean holds, String reason, String message) {
    ObjectNode condition = JsonNodeFactory.instance.objectNode().put("type", type);
    return condition
        .put("status", holds ? "True" : "False")
        .put("reason", reason)
        .put("message", message);
  }
}
