package io.davit.dra.internal.claim;

import static java.util.stream.Collectors.joining;

import io.davit.core.Quantity;
import io.davit.core.internal.text.Errors;
import io.davit.dra.AllocatedDevice;
import java.util.List;
import java.util.Map;
import java.util.TreeSet;
import java.util.stream.Stream;
import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonParser;
import tools.jackson.databind.DeserializationContext;
import tools.jackson.databind.DeserializationFeature;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.MapperFeature;
import tools.jackson.databind.ValueDeserializer;
import tools.jackson.databind.cfg.CoercionAction;
import tools.jackson.databind.cfg.CoercionInputShape;
import tools.jackson.databind.cfg.EnumFeature;
import tools.jackson.databind.exc.MismatchedInputException;
import tools.jackson.databind.exc.UnrecognizedPropertyException;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.module.SimpleModule;
import tools.jackson.databind.node.ObjectNode;
import tools.jackson.databind.ser.std.ToStringSerializer;
import tools.jackson.databind.type.LogicalType;

/** Decodes a device's opaque parameters to a record of the driver's. */
public final class Parameters {
  // Nothing is converted: a value of the wrong type is more likely a mistake than meant.
  private static final JsonMapper MAPPER =
      JsonMapper.builder()
          .disable(MapperFeature.ALLOW_COERCION_OF_SCALARS)
          .disable(DeserializationFeature.ACCEPT_FLOAT_AS_INT)
          .enable(EnumFeature.FAIL_ON_NUMBERS_FOR_ENUMS)
          .enable(MapperFeature.INFER_RECORD_GETTERS_FROM_COMPONENTS_ONLY)
          .withCoercionConfig(
              LogicalType.Textual,
              text ->
                  text.setCoercion(CoercionInputShape.Integer, CoercionAction.Fail)
                      .setCoercion(CoercionInputShape.Float, CoercionAction.Fail)
                      .setCoercion(CoercionInputShape.Boolean, CoercionAction.Fail))
          .addModule(
              new SimpleModule()
                  .addSerializer(Quantity.class, ToStringSerializer.instance)
                  .addDeserializer(Quantity.class, new QuantityReader()))
          .build();

  private static final class QuantityReader extends ValueDeserializer<Quantity> {
    @Override
    public Quantity deserialize(JsonParser parser, DeserializationContext context) {
      try {
        return Quantity.parse(parser.getValueAsString(""));
      } catch (IllegalArgumentException e) {
        return context.reportInputMismatch(Quantity.class, "not a quantity");
      }
    }
  }

  private Parameters() {}

  /** Throws {@link IllegalArgumentException} that names the field at fault. */
  public static <T extends Record> T decode(AllocatedDevice device, T defaults) {
    try {
      return read(device, defaults, true);
    } catch (JacksonException e) {
      String field =
          e.getPath().stream()
              .map(step ->
                  step.getIndex() < 0 ? "." + step.getPropertyName() : "[" + step.getIndex() + "]")
              .collect(joining());
      String subject =
          field.isEmpty() ? "the parameters" : "parameter " + Errors.quote(field.substring(1));
      throw new IllegalArgumentException(
          subject + " of request " + device.request() + ": " + explain(e), e);
    }
  }

  /** Never fails for what a user wrote. */
  public static <T extends Record> T recall(AllocatedDevice device, T defaults) {
    try {
      return read(device, defaults, false);
    } catch (JacksonException refusedInPrepareToo) {
      return defaults;
    }
  }

  private static <T extends Record> T read(AllocatedDevice device, T defaults, boolean strict) {
    ObjectNode merged = MAPPER.valueToTree(defaults);
    List<String> foreign = Stream.of("apiVersion", "kind").filter(key -> !merged.has(key)).toList();
    for (Map<String, Object> config : device.configs()) {
      overlay(merged, MAPPER.valueToTree(config));
    }
    var reader = MAPPER.readerFor(defaults.getClass());
    return (strict ? reader.with(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES) : reader)
        .readValue(merged.remove(foreign));
  }

  /** A field with no value, as YAML has when it is left blank, changes nothing. */
  private static void overlay(ObjectNode weaker, ObjectNode stronger) {
    for (Map.Entry<String, JsonNode> field : stronger.properties()) {
      JsonNode old = weaker.get(field.getKey());
      if (old instanceof ObjectNode below && field.getValue() instanceof ObjectNode above) {
        overlay(below, above);
      } else if (old == null || !field.getValue().isNull()) {
        weaker.set(field.getKey(), field.getValue());
      }
    }
  }

  private static String explain(JacksonException e) {
    if (e instanceof UnrecognizedPropertyException unknown) {
      TreeSet<String> known = new TreeSet<>();
      unknown.getKnownPropertyIds().forEach(id -> known.add(id.toString()));
      return "there is no such field, only " + known;
    }
    if (e instanceof MismatchedInputException wrong && wrong.getTargetType() != null) {
      Class<?> type = wrong.getTargetType();
      return type.isEnum()
          ? "it must be one of " + MAPPER.writeValueAsString(type.getEnumConstants())
          : "it is not a valid " + (type.isRecord() ? "object" : type.getSimpleName());
    }
    return e.getCause() == null
        ? Errors.oneLine(e.getOriginalMessage())
        : Errors.describe(e.getCause());
  }
}
