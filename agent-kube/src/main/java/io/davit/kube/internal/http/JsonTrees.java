package io.davit.kube.internal.http;

import com.google.protobuf.ByteString;
import java.io.ByteArrayOutputStream;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import tools.jackson.core.JsonGenerator;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;
import tools.jackson.core.ObjectReadContext;
import tools.jackson.core.ObjectWriteContext;
import tools.jackson.core.StreamReadConstraints;
import tools.jackson.core.exc.StreamReadException;
import tools.jackson.core.json.JsonFactory;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.JsonNodeFactory;
import tools.jackson.databind.node.ObjectNode;

/**
 * Turns JSON text into trees and back. Jackson's mapper would load some 400 classes to do so, as
 * does a node's {@code toString}.
 */
public final class JsonTrees {
  private static final JsonNodeFactory NODES = JsonNodeFactory.instance;

  /**
   * Reads as deep as the API server stores, which takes no stack, so that one deep object does not
   * spoil the list around it.
   */
  private static final JsonFactory FACTORY =
      JsonFactory.builder()
          .streamReadConstraints(StreamReadConstraints.builder().maxNestingDepth(10_010).build())
          .build();

  private JsonTrees() {}

  static JsonParser parser(ByteString text) {
    return FACTORY.createParser(ObjectReadContext.empty(), text.newInput());
  }

  /**
   * Empty text gives a missing node. Bad text throws a {@link tools.jackson.core.JacksonException}.
   */
  public static JsonNode read(ByteString text) {
    return read(parser(text), false);
  }

  /** Reads all of a parser's text and closes it. With {@code exact}, decimals keep every digit. */
  public static JsonNode read(JsonParser parser, boolean exact) {
    try (parser) {
      ArrayNode top = NODES.arrayNode();
      Deque<JsonNode> open = new ArrayDeque<>(List.of(top));
      for (JsonToken token; (token = parser.nextToken()) != null; ) {
        if (token.isStructEnd()) {
          open.pop();
        } else if (token != JsonToken.PROPERTY_NAME) {
          JsonNode value = value(parser, exact);
          if (open.getFirst() instanceof ObjectNode object) {
            object.set(parser.currentName(), value);
          } else if (open.size() > 1 || top.isEmpty()) {
            open.getFirst().asArray().add(value);
          } else {
            throw new StreamReadException(parser, "more text follows the value");
          }
          if (token.isStructStart()) {
            open.push(value);
          }
        }
      }
      return top.path(0);
    }
  }

  private static JsonNode value(JsonParser parser, boolean exact) {
    return switch (parser.currentToken()) {
      case START_OBJECT -> NODES.objectNode();
      case START_ARRAY -> NODES.arrayNode();
      case VALUE_STRING -> NODES.stringNode(parser.getString());
      case VALUE_TRUE, VALUE_FALSE -> NODES.booleanNode(parser.getBooleanValue());
      case VALUE_NUMBER_FLOAT ->
          exact
              ? NODES.numberNode(parser.getDecimalValue())
              : NODES.numberNode(parser.getDoubleValue());
      case VALUE_NUMBER_INT ->
          switch (parser.getNumberType()) {
            case INT -> NODES.numberNode(parser.getIntValue());
            case LONG -> NODES.numberNode(parser.getLongValue());
            default -> NODES.numberNode(parser.getBigIntegerValue());
          };
      default -> NODES.nullNode();
    };
  }

  /** The compact text of a tree, in UTF-8. A missing node is written as null. */
  public static byte[] write(JsonNode tree) {
    ByteArrayOutputStream text = new ByteArrayOutputStream();
    try (JsonGenerator out = FACTORY.createGenerator(ObjectWriteContext.empty(), text);
        JsonParser tokens = tree.traverse(ObjectReadContext.empty())) {
      for (JsonToken token; (token = tokens.nextToken()) != null; ) {
        if (token == JsonToken.NOT_AVAILABLE) {
          out.writeNull();
        } else {
          out.copyCurrentEventExact(tokens);
        }
      }
    }
    return text.toByteArray();
  }
}
