package io.davit.reporter.internal.cnr;

import static io.davit.reporter.internal.cnr.JsonSchema.FLAG;
import static io.davit.reporter.internal.cnr.JsonSchema.INTEGER;
import static io.davit.reporter.internal.cnr.JsonSchema.NODES;
import static io.davit.reporter.internal.cnr.JsonSchema.QUANTITY;
import static io.davit.reporter.internal.cnr.JsonSchema.TEXT;
import static io.davit.reporter.internal.cnr.JsonSchema.TIME;

import io.davit.reporter.internal.cnr.JsonSchema.ListOf;
import io.davit.reporter.internal.cnr.JsonSchema.MapOf;
import io.davit.reporter.internal.cnr.JsonSchema.Struct;
import java.util.List;
import tools.jackson.databind.JsonNode;

/**
 * The forms of the CustomNodeResource's values: the union of those that Katalyst's releases use.
 * What only some of them require is left for the API server to demand.
 */
final class CnrSchemas {
  private static final JsonNode BLANK = NODES.stringNode("");
  private static final JsonSchema AMOUNTS = new MapOf(QUANTITY);
  private static final JsonSchema ATTRIBUTES =
      ListOf.sortedBy(new Struct().required("name", TEXT).defaulted("value", TEXT, BLANK), "name");

  static final JsonSchema TEXT_MAP = new MapOf(TEXT);
  static final JsonSchema TEXTS = ListOf.plain(TEXT);

  static final JsonSchema OWNERS =
      ListOf.keyedBy(
          new Struct()
              .required("apiVersion", TEXT)
              .required("kind", TEXT)
              .required("name", TEXT)
              .required("uid", TEXT)
              .optional("controller", FLAG)
              .optional("blockOwnerDeletion", FLAG),
          "uid");

  static final JsonSchema PROPERTIES =
      ListOf.plain(
          new Struct()
              .required("propertyName", TEXT)
              .optional("propertyValues", TEXTS)
              .optional("propertyQuantity", QUANTITY));

  static final JsonSchema TAINTS =
      ListOf.sortedBy(
          new Struct()
              .required("key", TEXT)
              .optional("value", TEXT)
              .optional("effect", TEXT)
              .optional("timeAdded", TIME)
              .optional("qosLevel", TEXT),
          "key",
          "qosLevel",
          "effect");

  static final JsonSchema RESOURCES =
      new Struct()
          .optional("allocatable", AMOUNTS)
          .optional("capacity", AMOUNTS)
          .optional(
              "resourcePackages",
              ListOf.keyedBy(
                  new Struct()
                      .required("packageName", TEXT)
                      .optional("allocatable", AMOUNTS)
                      .optional("attributes", ATTRIBUTES),
                  "packageName"))
          .optional(
              "resourcePools",
              ListOf.keyedBy(
                  new Struct()
                      .required("poolName", TEXT)
                      .optional("minAllocatable", AMOUNTS)
                      .optional("maxAllocatable", AMOUNTS)
                      .optional("attributes", ATTRIBUTES),
                  "poolName"));

  static final JsonSchema ZONES = new ListOf(() -> CnrSchemas.ZONE, true, List.of("type", "name"));

  private static final JsonSchema ZONE =
      typeAndName()
          .defaulted("resources", RESOURCES, NODES.objectNode())
          .optional(
              "allocations",
              ListOf.sortedBy(
                  new Struct().required("consumer", TEXT).optional("requests", AMOUNTS),
                  "consumer"))
          .optional("children", ZONES)
          .optional("siblings", ListOf.sortedBy(typeAndName(), "type", "name"));

  static final JsonSchema CONDITIONS =
      ListOf.plain(
          new Struct()
              .required("type", TEXT)
              .required("status", TEXT)
              .optional("lastHeartbeatTime", TIME)
              .optional("reason", TEXT)
              .optional("message", TEXT));

  static final JsonSchema METRICS =
      new Struct()
          .optional("updateTime", TIME)
          .optional("nodeMetric", usage())
          .optional(
              "groupMetric",
              ListOf.plain(usage().required("QoSLevel", TEXT).optional("podList", TEXTS)));

  private CnrSchemas() {}

  private static Struct typeAndName() {
    return new Struct()
        .required("type", TEXT)
        .defaulted("name", TEXT, BLANK)
        .optional("attributes", ATTRIBUTES);
  }

  private static Struct usage() {
    JsonSchema numa =
        new Struct().required("numaId", INTEGER).defaulted("usage", AMOUNTS, NODES.objectNode());
    return new Struct().optional("numaUsage", ListOf.plain(numa)).optional("genericUsage", AMOUNTS);
  }
}
