package io.davit.skeleton;

import com.google.common.collect.ImmutableSortedMap;
import com.google.protobuf.ByteString;
import io.davit.core.internal.text.Errors;
import io.davit.core.internal.text.Names;
import io.davit.proto.reporter.FieldType;
import io.davit.proto.reporter.GroupVersionKind;
import io.davit.proto.reporter.ReportContent;
import io.davit.proto.reporter.ReportField;
import io.davit.skeleton.NodeResource.Condition;
import io.davit.skeleton.NodeResource.GroupUsage;
import io.davit.skeleton.NodeResource.Owner;
import io.davit.skeleton.NodeResource.Property;
import io.davit.skeleton.NodeResource.Resources;
import io.davit.skeleton.NodeResource.Taint;
import io.davit.skeleton.NodeResource.TopologyPolicy;
import io.davit.skeleton.NodeResource.Usage;
import io.davit.skeleton.NodeResource.Zone;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;

/**
 * Makes the content of a report: one method for each field of the CustomNodeResource, and {@link
 * #field} for other kinds. An empty list or map asks the host to clear the field.
 *
 * <pre>{@code
 * List.of(
 *     Reports.nodeResourceLabels(Map.of("example.com/rack", "r7")),
 *     Reports.nodeResourceProperties(List.of(Property.ofQuantity("memory", "64Gi"))));
 * }</pre>
 */
public final class Reports {
  /** The kind of Katalyst's CustomNodeResource. */
  public static final GroupVersionKind NODE_RESOURCE =
      GroupVersionKind.newBuilder()
          .setGroup("node.katalyst.kubewharf.io")
          .setVersion("v1alpha1")
          .setKind("CustomNodeResource")
          .build();

  private static final ReportArray<Property> PROPERTIES = new ReportArray<>(ReportJson::property);
  private static final ReportArray<Zone> ZONES = new ReportArray<>(ReportJson::zone);

  private Reports() {}

  /**
   * Reports {@code metadata.labels}.
   *
   * @throws IllegalArgumentException if Kubernetes does not allow a key or value
   */
  public static ReportContent nodeResourceLabels(Map<String, String> labels) {
    labels.forEach(Reports::checkLabel);
    return of(FieldType.Metadata, "Labels", json -> json.map(ImmutableSortedMap.copyOf(labels)));
  }

  private static void checkLabel(String key, String value) {
    Names.checkQualifiedName("label", key);
    if (!value.isEmpty() && !Names.isNamePart(value)) {
      throw new IllegalArgumentException(
          "the value %s of label %s must be at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
              .formatted(Errors.quote(value), key));
    }
  }

  /** Reports {@code metadata.annotations}. */
  public static ReportContent nodeResourceAnnotations(Map<String, String> annotations) {
    Map<String, String> sorted = ImmutableSortedMap.copyOf(annotations);
    return of(FieldType.Metadata, "Annotations", json -> json.map(sorted));
  }

  /** Reports {@code metadata.finalizers}. */
  public static ReportContent nodeResourceFinalizers(List<String> finalizers) {
    return of(FieldType.Metadata, "Finalizers", json -> json.texts(finalizers));
  }

  /** Reports {@code metadata.ownerReferences}. */
  public static ReportContent nodeResourceOwners(List<Owner> owners) {
    return of(FieldType.Metadata, "OwnerReferences", json -> json.objects(owners, json::owner));
  }

  /** Reports {@code spec.nodeResourceProperties}. */
  public static ReportContent nodeResourceProperties(List<Property> properties) {
    return content(
        NODE_RESOURCE, FieldType.Spec, "NodeResourceProperties", PROPERTIES.write(properties));
  }

  /** Reports {@code spec.taints}. */
  public static ReportContent nodeResourceTaints(List<Taint> taints) {
    return of(FieldType.Spec, "Taints", json -> json.objects(taints, json::taint));
  }

  /** Reports {@code status.resources}. */
  public static ReportContent nodeResources(Resources resources) {
    return of(FieldType.Status, "Resources", json -> json.object(() -> json.resources(resources)));
  }

  /** Reports {@code status.topologyZone}. */
  public static ReportContent topologyZones(List<Zone> zones) {
    return content(NODE_RESOURCE, FieldType.Status, "TopologyZone", ZONES.write(zones));
  }

  /** Reports {@code status.topologyPolicy}. */
  public static ReportContent topologyPolicy(TopologyPolicy policy) {
    return of(FieldType.Status, "TopologyPolicy", json -> json.text(policy.text));
  }

  /** Reports {@code status.conditions}. */
  public static ReportContent conditions(List<Condition> conditions) {
    return of(FieldType.Status, "Conditions", json -> json.objects(conditions, json::condition));
  }

  /** Reports {@code status.nodeMetricStatus}, as measured at {@code updateTime}. */
  public static ReportContent nodeMetrics(Instant updateTime, Usage node, List<GroupUsage> groups) {
    return of(
        FieldType.Status,
        "NodeMetricStatus",
        json -> json.object(() -> json.metrics(updateTime, node, groups)));
  }

  /**
   * Reports any field of any kind.
   *
   * @param name the field's name in Go, such as {@code TopologyZone}
   * @param json the value of that field alone, which the host checks
   */
  public static ReportContent field(
      GroupVersionKind kind, FieldType type, String name, String json) {
    return content(kind, type, name, ByteString.copyFromUtf8(json));
  }

  private static ReportContent of(FieldType type, String name, Consumer<ReportJson> value) {
    return content(NODE_RESOURCE, type, name, ReportJson.write(value));
  }

  private static ReportContent content(
      GroupVersionKind kind, FieldType type, String name, ByteString value) {
    return ReportContent.newBuilder()
        .setGroupVersionKind(kind)
        .addField(ReportField.newBuilder().setFieldType(type).setFieldName(name).setValue(value))
        .build();
  }
}
