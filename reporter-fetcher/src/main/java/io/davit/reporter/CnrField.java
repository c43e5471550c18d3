package io.davit.reporter;

import com.google.common.base.Ascii;
import io.davit.proto.reporter.FieldType;
import io.davit.proto.reporter.ReportField;
import java.util.Arrays;
import java.util.Optional;
import java.util.stream.Collectors;
import tools.jackson.databind.JsonNode;

/** The fields of a CustomNodeResource that plugins may report. */
@SuppressWarnings("ImmutableEnumChecker") // Shapes do not change once built.
enum CnrField {
  LABELS(FieldType.Metadata, "Labels", CnrShapes.TEXT_MAP),
  ANNOTATIONS(FieldType.Metadata, "Annotations", CnrShapes.TEXT_MAP),
  FINALIZERS(FieldType.Metadata, "Finalizers", CnrShapes.TEXTS),
  OWNERS(FieldType.Metadata, "OwnerReferences", CnrShapes.OWNERS),
  PROPERTIES(FieldType.Spec, "NodeResourceProperties", CnrShapes.PROPERTIES),
  TAINTS(FieldType.Spec, "Taints", CnrShapes.TAINTS),
  RESOURCES(FieldType.Status, "Resources", CnrShapes.RESOURCES),
  ZONES(FieldType.Status, "TopologyZone", CnrShapes.ZONES),
  POLICY(FieldType.Status, "TopologyPolicy", Shape.TEXT),
  CONDITIONS(FieldType.Status, "Conditions", CnrShapes.CONDITIONS),
  METRICS(FieldType.Status, "NodeMetricStatus", CnrShapes.METRICS);

  final FieldType type;
  final String goName;
  final Shape shape;
  final String section;
  final String key;

  CnrField(FieldType type, String goName, Shape shape) {
    this.type = type;
    this.goName = goName;
    this.shape = shape;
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
