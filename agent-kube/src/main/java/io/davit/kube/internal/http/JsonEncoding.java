package io.davit.kube.internal.http;

import static tools.jackson.core.JsonToken.START_ARRAY;
import static tools.jackson.core.JsonToken.VALUE_NULL;

import com.google.common.collect.Lists;
import com.google.protobuf.ByteString;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.MissingNode;
import tools.jackson.databind.node.ObjectNode;

/** JSON, in which a watch sends one event a line. */
public final class JsonEncoding implements Encoding<JsonNode> {
  public static final JsonEncoding INSTANCE = new JsonEncoding();
  static final int MAX_DEPTH = 200;

  private JsonEncoding() {}

  /** Returns {@code node} as an object that is safe to walk recursively. */
  public static ObjectNode object(JsonNode node) {
    if (!(node instanceof ObjectNode object)) {
      throw new IllegalArgumentException("expected a JSON object, got " + node.getNodeType());
    }
    checkDepth(object, 1);
    return object;
  }

  private static void checkDepth(JsonNode container, int depth) {
    if (depth > MAX_DEPTH) {
      throw new IllegalArgumentException("nested more than " + MAX_DEPTH + " deep");
    }
    for (JsonNode child : container) {
      if (child.isContainer()) {
        checkDepth(child, depth + 1);
      }
    }
  }

  public static JsonNode parse(ByteString bytes) throws IOException {
    try {
      return JsonTrees.read(bytes);
    } catch (JacksonException e) {
      throw notJson(e);
    }
  }

  @Override
  public String mediaType() {
    return "application/json";
  }

  /** A tree takes ten times the memory of its text, so each item is parsed as it is taken. */
  @Override
  public Listing<JsonNode> listing(ByteString body) throws IOException {
    JsonNode meta = MissingNode.getInstance();
    List<ByteString> items = null;
    try (JsonParser list = JsonTrees.parser(body)) {
      list.nextToken();
      for (String key; (key = list.nextName()) != null; list.skipChildren()) {
        JsonToken value = list.nextToken();
        if (key.equals("metadata")) {
          meta = parse(skipValue(list, body));
        } else if (key.equals("items") && (value == START_ARRAY || value == VALUE_NULL)) {
          items = new ArrayList<>();
          while (value == START_ARRAY && list.nextToken() != JsonToken.END_ARRAY) {
            items.add(skipValue(list, body));
          }
        }
      }
    } catch (JacksonException e) {
      throw notJson(e);
    }
    // Taking some other answer for an empty list would look as if everything had been deleted.
    if (items == null) {
      throw new IOException("the answer is not a list");
    }
    return new Listing<>(
        meta.path("resourceVersion").asString(""),
        meta.path("continue").asString(""),
        Lists.transform(items, JsonTrees::read));
  }

  /** Moves past the current value, and returns its text. */
  private static ByteString skipValue(JsonParser parser, ByteString body) {
    int start = (int) parser.currentTokenLocation().getByteOffset();
    parser.skipChildren().finishToken();
    return body.substring(start, (int) parser.currentLocation().getByteOffset());
  }

  private static IOException notJson(JacksonException cause) {
    return new IOException("the answer is not JSON: " + cause.getOriginalMessage(), cause);
  }

  @Override
  public int eventSize(ByteString stream, int searched) {
    ByteString.ByteIterator bytes = stream.substring(searched).iterator();
    for (int size = searched + 1; bytes.hasNext(); size++) {
      if (bytes.nextByte() == '\n') {
        return size;
      }
    }
    return -1;
  }

  @Override
  public Event<JsonNode> event(ByteString frame) throws IOException {
    JsonNode event = parse(frame);
    return new Event<>(event.path("type").asString(""), event.path("object"));
  }

  @Override
  public Meta meta(JsonNode object) {
    JsonNode meta = object.path("metadata");
    return new Meta(
        meta.path("namespace").asString(""),
        meta.path("name").asString(""),
        meta.path("resourceVersion").asString(""));
  }

  @Override
  public JsonNode status(JsonNode object) {
    return object;
  }

  @Override
  public JsonNode errorBody(ByteString body) throws IOException {
    return parse(body);
  }
}
