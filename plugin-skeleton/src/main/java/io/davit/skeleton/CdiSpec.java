package io.davit.skeleton;

import static com.google.common.base.Preconditions.checkArgument;
import static com.google.common.base.Preconditions.checkState;

import io.davit.skeleton.internal.CdiNames;
import java.io.StringWriter;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import tools.jackson.core.JsonGenerator;
import tools.jackson.core.ObjectWriteContext;
import tools.jackson.core.json.JsonFactory;

/**
 * The content of one Container Device Interface file: named devices of one kind, and what each
 * changes in a container. Immutable. {@link CdiDirectory} writes it.
 *
 * <pre>{@code
 * CdiSpec spec = CdiSpec.builder("example.com/fuse").device("fuse0", edits).build();
 * CdiDirectory.standard().write(spec);
 * String forTheKubelet = spec.qualifiedName("fuse0");
 * }</pre>
 */
public final class CdiSpec {
  private static final JsonFactory JSON = new JsonFactory();

  /**
   * Runtimes read these files with a YAML parser, which refuses or alters these characters unless
   * they are escaped. It also refuses escaped surrogate pairs, so the rest must stay unescaped.
   */
  private static final Pattern SPECIAL_IN_YAML =
      Pattern.compile("[\\x7F-\\x9F\\x{2028}\\x{2029}\\x{FEFF}\\x{FFFE}\\x{FFFF}]");

  private final String kind;
  private final Map<String, CdiEdits> devices;
  private final CdiEdits commonEdits;

  private CdiSpec(Builder builder) {
    kind = builder.kind;
    devices = new LinkedHashMap<>(builder.devices);
    commonEdits = builder.commonEdits;
  }

  /** Starts a spec of a kind, which is {@code vendor/class}, as in {@code example.com/gpu}. */
  public static Builder builder(String kind) {
    return new Builder(CdiNames.checkKind(kind));
  }

  /** The kind, {@code vendor/class}. */
  public String kind() {
    return kind;
  }

  /** The name by which a container asks for one of these devices, {@code vendor/class=device}. */
  public String qualifiedName(String device) {
    checkArgument(devices.containsKey(device), "CDI spec %s has no device \"%s\"", kind, device);
    return kind + "=" + device;
  }

  /** The {@code cdiVersion}: the lowest that has everything used, so old runtimes can load it. */
  public String version() {
    CdiVersion version = commonEdits.version();
    if (kind.indexOf('.', kind.indexOf('/')) >= 0) {
      version = version.max(CdiVersion.V0_6);
    }
    for (Map.Entry<String, CdiEdits> device : devices.entrySet()) {
      version = version.max(device.getValue().version());
      if (Character.isDigit(device.getKey().charAt(0))) {
        version = version.max(CdiVersion.V0_5);
      }
    }
    return version.text;
  }

  byte[] toJson() {
    List<Object> entries = new ArrayList<>();
    devices.forEach((name, edits) -> {
      Map<String, Object> entry = new LinkedHashMap<>();
      entry.put("name", name);
      entry.put("containerEdits", edits.toTree());
      entries.add(entry);
    });
    Map<String, Object> spec = new LinkedHashMap<>();
    spec.put("cdiVersion", version());
    spec.put("kind", kind);
    spec.put("devices", entries);
    if (!commonEdits.isEmpty()) {
      spec.put("containerEdits", commonEdits.toTree());
    }
    StringWriter text = new StringWriter();
    try (JsonGenerator json = JSON.createGenerator(ObjectWriteContext.empty(), text)) {
      write(json, spec);
    }
    return SPECIAL_IN_YAML
        .matcher(text.toString())
        .replaceAll(match -> String.format("\\\\u%04x", (int) match.group().charAt(0)))
        .getBytes(StandardCharsets.UTF_8);
  }

  private static void write(JsonGenerator json, Object value) {
    switch (value) {
      case Map<?, ?> map -> {
        json.writeStartObject();
        map.forEach((name, member) -> write(json.writeName((String) name), member));
        json.writeEndObject();
      }
      case List<?> list -> {
        json.writeStartArray();
        list.forEach(element -> write(json, element));
        json.writeEndArray();
      }
      case Long number -> json.writeNumber(number);
      default -> json.writeString((String) value);
    }
  }

  /** Collects the devices of a {@link CdiSpec}; refuses a bad name at once. */
  public static final class Builder {
    private final String kind;
    private final Map<String, CdiEdits> devices = new LinkedHashMap<>();
    private CdiEdits commonEdits = CdiEdits.none();

    private Builder(String kind) {
      this.kind = kind;
    }

    /** Adds a device. CDI requires that it changes something. */
    public Builder device(String name, CdiEdits edits) {
      CdiNames.checkDevice(name);
      checkArgument(!edits.isEmpty(), "CDI device \"%s\" needs at least one edit", name);
      checkArgument(
          devices.putIfAbsent(name, edits) == null, "CDI device \"%s\" is defined twice", name);
      return this;
    }

    /** Sets edits that apply once to a container that gets any of the devices. */
    public Builder commonEdits(CdiEdits edits) {
      commonEdits = edits;
      return this;
    }

    /** Builds the spec, which needs at least one device. */
    public CdiSpec build() {
      checkState(!devices.isEmpty(), "CDI spec %s needs at least one device", kind);
      return new CdiSpec(this);
    }
  }
}
