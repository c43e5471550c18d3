package io.davit.testkit;

import java.util.Map;
import tools.jackson.databind.JsonNode;

/**
 * A request that a {@link FakeApiServer} received. Absent text is empty.
 *
 * @param verb as RBAC has it: get, list, watch, create, update, patch or delete
 * @param resource the plural, such as {@code pods}
 * @param body a missing node if there was none
 */
public record ApiRequest(
    String verb,
    String resource,
    String namespace,
    String name,
    String subresource,
    String path,
    Map<String, String> query,
    JsonNode body) {

  /** Whether this is a {@code verb} on {@code resource} or on one of its subresources. */
  public boolean is(String verb, String resource) {
    return this.verb.equals(verb) && this.resource.equals(resource);
  }

  /** Whether this asks for a change, even as a dry run. */
  public boolean isWrite() {
    return !verb.equals("get") && !verb.equals("list") && !verb.equals("watch");
  }

  /** Whether the server is to check the write and not store it. */
  public boolean isDryRun() {
    return query.containsKey("dryRun");
  }
}
