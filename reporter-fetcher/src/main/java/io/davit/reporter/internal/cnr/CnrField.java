package io.davit.reporter.internal.cnr;

import com.google.common.base.Ascii;
import io.davit.proto.reporter.FieldType;
import io.davit.proto.reporter.ReportField;
import java.util.Arrays;
import java.util.Optional;
import java.util.stream.Collectors;
import tools.jackson.databind.JsonNode;

/** The fields of a CustomNodeResource that plugins may report. */
@SuppressWarnings("ImmutableEnumChecker") // Schemas do not change once built.
public enum CnrField {
  LABELS(FieldType.Metadata, "Labels", CnrSchemas.TEXT_MAP),
  ANNOTATIONS(FieldType.Metadata, "Annotations", CnrSchemas.TEXT_MAP),
  FINALIZERS(FieldType.Metadata, "Finalizers", CnrSchemas.TEXTS),
  OWNERS(FieldType.Metadata, "OwnerReferences", CnrSchemas.OWNERS),
  PROPERTIES(FieldType.Spec, "NodeResourceProperties", CnrSchemas.PROPERTIES),
  TAINTS(FieldType.Spec, "Taints", CnrSchemas.TAINTS),
  RESOURCES(FieldType.Status, "Resources", CnrSchemas.RESOURCES),
  ZONES(FieldType.Status, "TopologyZone", CnrSchemas.ZONES),
  POLICY(FieldType.Status, "TopologyPolicy", JsonSchema.TEXT),
  CONDITIONS(FieldType.Status, "Conditions", CnrSchemas.CONDITIONS),
  METRICS(FieldType.Status, "NodeMetricStatus", CnrSchemas.METRICS);

  final FieldType type;
  final String goName;
  final JsonSchema schema;
  final String section;
  final String key;

  CnrField(FieldType type, String goName, JsonSchema schema) {
    this.type = type;
    this.goName = goName;
    this.schema = schema;
    section = Ascii.toLowerCase(type.name());
    key = Ascii.toLowerCase(goName.charAt(0)) + goName.substring(1);
  }

  static Optional<CnrField> of(ReportField field) {
    return Arrays.stream(values())
        .filter(each -> each.type == field.getFieldType())
        .filter(each -> each.goName.equals(field.getFieldName()))
        .findAny();
  }

  static String namesIn(FieldType type) {
    return Arrays.stream(values())
        .filter(each -> each.type == type)
        .map(each -> each.goName)
        .collect(Collectors.joining(", ", "[", "]"));
  }

  /** Whether others write here too, so that the agent owns single entries and not the field. */
  boolean isShared() {
    return type == FieldType.Metadata || this == TAINTS;
  }

  /** Whether the field is written through the status subresource. */
  boolean isStatus() {
    return type == FieldType.Status;
  }

  /** The field's value in an object, or a missing node. */
  JsonNode in(JsonNode object) {
    return object.path(section).path(key);
  }

  @Override
  public String toString() {
    return type + "." + goName;
  }
}
