package io.davit.testkit;

import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.UnknownFieldSet;
import io.davit.testkit.ApiPodSchema.Field;
import io.davit.testkit.ApiPodSchema.Form;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.util.List;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.JsonNodeFactory;
import tools.jackson.databind.node.ObjectNode;

/** Turns a pod's JSON into its protobuf, and back, as far as {@link ApiPodSchema} goes. */
final class ApiPods {
  private static final JsonNodeFactory NODES = JsonNodeFactory.instance;

  private ApiPods() {}

  static ByteString protobuf(JsonNode pod) {
    return encode("Pod", pod);
  }

  /** A damaged part is left out, so that tests can serve pods that are damaged on purpose. */
  static ObjectNode json(ByteString pod) {
    return NODES
        .objectNode()
        .put("apiVersion", "v1")
        .put("kind", "Pod")
        .setAll(message("Pod", pod));
  }

  private static ByteString encode(String type, JsonNode value) {
    UnknownFieldSet.Builder out = UnknownFieldSet.newBuilder();
    switch (type) {
      case "string" -> {
        return ByteString.copyFromUtf8(value.asString());
      }
      case "quantity" -> out.mergeLengthDelimitedField(1, encode("string", value));
      case "time" -> varint(out, 1, OffsetDateTime.parse(value.asString()).toEpochSecond());
      default ->
          ApiPodSchema.fields(type)
              .forEach(field ->
                  write(
                      out, field, field.form() == Form.INLINE ? value : value.path(field.name())));
    }
    return out.build().toByteString();
  }

  private static void write(UnknownFieldSet.Builder out, Field field, JsonNode value) {
    if (value.isMissingNode() || value.isNull()) {
      return;
    }
    if (field.form() == Form.MAP) {
      value.forEachEntry((key, each) ->
          out.mergeLengthDelimitedField(
              field.number(),
              UnknownFieldSet.newBuilder()
                  .mergeLengthDelimitedField(1, ByteString.copyFromUtf8(key))
                  .mergeLengthDelimitedField(2, encode(field.type(), each))
                  .build()
                  .toByteString()));
    } else if (isNumeric(field)) {
      varint(out, field.number(), value.isBoolean() ? value.asBoolean() ? 1 : 0 : value.asLong());
    } else {
      for (JsonNode each : field.form() == Form.LIST ? value : List.of(value)) {
        out.mergeLengthDelimitedField(field.number(), encode(field.type(), each));
      }
    }
  }

  private static void varint(UnknownFieldSet.Builder out, int number, long value) {
    out.addField(number, UnknownFieldSet.Field.newBuilder().addVarint(value).build());
  }

  private static boolean isNumeric(Field field) {
    return field.type().equals("int") || field.type().equals("bool");
  }

  private static JsonNode decode(String type, ByteString bytes) {
    return switch (type) {
      case "string" -> NODES.stringNode(bytes.toStringUtf8());
      case "quantity" -> decode("string", part(bytes, 1));
      case "time" ->
          NODES.stringNode(
              Instant.ofEpochSecond(last(parse(bytes).getField(1).getVarintList(), 0L)).toString());
      default -> message(type, bytes);
    };
  }

  private static ObjectNode message(String type, ByteString bytes) {
    ObjectNode json = NODES.objectNode();
    UnknownFieldSet message = parse(bytes);
    for (Field field : ApiPodSchema.fields(type)) {
      for (long number : message.getField(field.number()).getVarintList()) {
        if (number != 0 || field.form() == Form.ALWAYS) {
          json.set(
              field.name(),
              field.type().equals("bool") ? NODES.booleanNode(number != 0) : integer(number));
        }
      }
      message.getField(field.number()).getLengthDelimitedList().forEach(v -> read(json, field, v));
    }
    return json;
  }

  /** Of the width that parsing its text would give, so that trees compare equal. */
  private static JsonNode integer(long number) {
    return number == (int) number ? NODES.numberNode((int) number) : NODES.numberNode(number);
  }

  private static void read(ObjectNode json, Field field, ByteString value) {
    switch (field.form()) {
      case LIST -> json.withArrayProperty(field.name()).add(decode(field.type(), value));
      case MAP ->
          json.withObjectProperty(field.name())
              .set(part(value, 1).toStringUtf8(), decode(field.type(), part(value, 2)));
      case INLINE -> json.setAll(message(field.type(), value));
      case ONE, ALWAYS -> {
        // Go writes unset text and times as empty. An empty message, as "running", does count.
        if (!value.isEmpty() || !ApiPodSchema.fields(field.type()).isEmpty()) {
          json.set(field.name(), decode(field.type(), value));
        }
      }
    }
  }

  private static ByteString part(ByteString message, int number) {
    return last(parse(message).getField(number).getLengthDelimitedList(), ByteString.EMPTY);
  }

  private static <T> T last(List<T> values, T absent) {
    return values.isEmpty() ? absent : values.get(values.size() - 1);
  }

  private static UnknownFieldSet parse(ByteString bytes) {
    try {
      return UnknownFieldSet.parseFrom(bytes);
    } catch (InvalidProtocolBufferException e) {
      return UnknownFieldSet.getDefaultInstance();
    }
  }
}
