package io.davit.skeleton;

import com.google.common.base.Ascii;
import com.google.protobuf.ByteString;
import io.davit.skeleton.NodeResource.Condition;
import io.davit.skeleton.NodeResource.GroupUsage;
import io.davit.skeleton.NodeResource.Owner;
import io.davit.skeleton.NodeResource.Property;
import io.davit.skeleton.NodeResource.ResourcePackage;
import io.davit.skeleton.NodeResource.ResourcePool;
import io.davit.skeleton.NodeResource.Resources;
import io.davit.skeleton.NodeResource.Sibling;
import io.davit.skeleton.NodeResource.Taint;
import io.davit.skeleton.NodeResource.Usage;
import io.davit.skeleton.NodeResource.Zone;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JsonGenerator;
import tools.jackson.core.ObjectWriteContext;
import tools.jackson.core.json.JsonFactory;

/** Writes {@link NodeResource} values under Katalyst's JSON keys, leaving out what is empty. */
final class ReportJson {
  private static final JsonFactory FACTORY = JsonFactory.builder().rootValueSeparator(",").build();

  private final JsonGenerator out;
  private final ByteString.Output bytes;

  private ReportJson(JsonGenerator out, ByteString.Output bytes) {
    this.out = out;
    this.bytes = bytes;
  }

  /** Several values are joined with commas. */
  static ByteString write(Consumer<ReportJson> value) {
    ByteString.Output bytes = ByteString.newOutput();
    try (JsonGenerator out = FACTORY.createGenerator(ObjectWriteContext.empty(), bytes)) {
      value.accept(new ReportJson(out, bytes));
    }
    return bytes.toByteString();
  }

  /** The number of bytes written so far. */
  int length() {
    return bytes.size() + out.streamWriteOutputBuffered();
  }

  void text(String text) {
    out.writeString(text);
  }

  void texts(Collection<String> texts) {
    out.writeStartArray();
    texts.forEach(out::writeString);
    out.writeEndArray();
  }

  void map(Map<String, String> map) {
    object(() -> map.forEach(out::writeStringProperty));
  }

  void object(Runnable properties) {
    out.writeStartObject();
    properties.run();
    out.writeEndObject();
  }

  <T> void objects(Collection<T> items, Consumer<T> properties) {
    out.writeStartArray();
    for (T item : items) {
      out.writeStartObject();
      properties.accept(item);
      out.writeEndObject();
    }
    out.writeEndArray();
  }

  void property(Property property) {
    out.writeStringProperty("propertyName", property.name());
    putTexts("propertyValues", property.values());
    putText("propertyQuantity", property.quantity());
  }

  void taint(Taint taint) {
    out.writeStringProperty("key", taint.key());
    putText("value", taint.value());
    out.writeStringProperty("effect", taint.effect());
    putTime("timeAdded", taint.timeAdded());
    out.writeStringProperty("qosLevel", Ascii.toLowerCase(taint.qosLevel().name()));
  }

  void owner(Owner owner) {
    out.writeStringProperty("apiVersion", owner.apiVersion());
    out.writeStringProperty("kind", owner.kind());
    out.writeStringProperty("name", owner.name());
    out.writeStringProperty("uid", owner.uid());
  }

  void condition(Condition condition) {
    out.writeStringProperty("type", condition.type());
    out.writeStringProperty("status", condition.status());
    putTime("lastHeartbeatTime", condition.lastHeartbeatTime());
    putText("reason", condition.reason());
    putText("message", condition.message());
  }

  void resources(Resources resources) {
    putMap("allocatable", resources.allocatable());
    putMap("capacity", resources.capacity());
    putObjects("resourcePackages", resources.packages(), this::resourcePackage);
    putObjects("resourcePools", resources.pools(), this::pool);
  }

  private void resourcePackage(ResourcePackage resourcePackage) {
    out.writeStringProperty("packageName", resourcePackage.name());
    putMap("allocatable", resourcePackage.allocatable());
    putAttributes(resourcePackage.attributes());
  }

  private void pool(ResourcePool pool) {
    out.writeStringProperty("poolName", pool.name());
    putMap("minAllocatable", pool.minAllocatable());
    putMap("maxAllocatable", pool.maxAllocatable());
    putAttributes(pool.attributes());
  }

  void zone(Zone zone) {
    out.writeStringProperty("type", zone.type());
    out.writeStringProperty("name", zone.name());
    out.writeName("resources");
    object(() -> resources(zone.resources()));
    putAttributes(zone.attributes());
    putObjects(
        "allocations",
        zone.allocations(),
        allocation -> {
          out.writeStringProperty("consumer", allocation.consumer());
          putMap("requests", allocation.requests());
        });
    putObjects("children", zone.children(), this::zone);
    putObjects("siblings", zone.siblings(), this::sibling);
  }

  private void sibling(Sibling sibling) {
    out.writeStringProperty("type", sibling.type());
    out.writeStringProperty("name", sibling.name());
    putAttributes(sibling.attributes());
  }

  void metrics(Instant updateTime, Usage node, List<GroupUsage> groups) {
    putTime("updateTime", updateTime);
    out.writeName("nodeMetric");
    object(() -> usage(node));
    putObjects(
        "groupMetric",
        groups,
        group -> {
          out.writeStringProperty("QoSLevel", Ascii.toLowerCase(group.qosLevel().name()));
          usage(group.usage());
          putTexts("podList", group.pods());
        });
  }

  private void usage(Usage usage) {
    putObjects(
        "numaUsage",
        usage.byNumaNode().entrySet(),
        numa -> {
          out.writeNumberProperty("numaId", numa.getKey());
          out.writeName("usage");
          map(numa.getValue());
        });
    putMap("genericUsage", usage.total());
  }

  private void putAttributes(Map<String, String> attributes) {
    putObjects(
        "attributes",
        attributes.entrySet(),
        attribute -> {
          out.writeStringProperty("name", attribute.getKey());
          out.writeStringProperty("value", attribute.getValue());
        });
  }

  private <T> void putObjects(String key, Collection<T> items, Consumer<T> properties) {
    if (!items.isEmpty()) {
      out.writeName(key);
      objects(items, properties);
    }
  }

  private void putMap(String key, Map<String, String> map) {
    if (!map.isEmpty()) {
      out.writeName(key);
      map(map);
    }
  }

  private void putTexts(String key, List<String> texts) {
    if (!texts.isEmpty()) {
      out.writeName(key);
      texts(texts);
    }
  }

  private void putText(String key, @Nullable String text) {
    if (text != null && !text.isEmpty()) {
      out.writeStringProperty(key, text);
    }
  }

  private void putTime(String key, @Nullable Instant time) {
    if (time != null) {
      out.writeStringProperty(key, time.truncatedTo(ChronoUnit.SECONDS).toString());
    }
  }
}
