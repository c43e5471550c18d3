package io.davit.kube.internal;

import com.google.protobuf.ByteString;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import tools.jackson.core.JacksonException;
import tools.jackson.core.StreamReadConstraints;
import tools.jackson.core.json.JsonFactory;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/** JSON, in which a watch sends one event a line. */
final class JsonEncoding implements Encoding<JsonNode> {
  static final JsonEncoding INSTANCE = new JsonEncoding();
  static final int MAX_DEPTH = 200;

  /**
   * Reads as deep as the API server stores, which takes no stack, so that one deep object does not
   * spoil the list around it. {@link #object} then refuses that one.
   */
  static final JsonMapper MAPPER =
      new JsonMapper(
          JsonFactory.builder()
              .streamReadConstraints(
                  StreamReadConstraints.builder().maxNestingDepth(10_010).build())
              .build());

  private JsonEncoding() {}

  /** Returns {@code node} as an object that is safe to walk recursively. */
  static ObjectNode object(JsonNode node) {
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

  static JsonNode parse(ByteString bytes) throws IOException {
    try {
      return MAPPER.readTree(bytes.newInput());
    } catch (JacksonException e) {
      throw new IOException("the answer is not JSON: " + e.getOriginalMessage(), e);
    }
  }

  @Override
  public String mediaType() {
    return "application/json";
  }

  @Override
  public Listing<JsonNode> listing(ByteString body) throws IOException {
    JsonNode list = parse(body);
    // Taking some other answer for an empty list would look as if everything had been deleted.
    if (!list.path("items").isArray() && !list.path("items").isNull()) {
      throw new IOException("the answer is not a list");
    }
    List<JsonNode> items = new ArrayList<>(list.path("items").values());
    return new Listing<>(meta(list).resourceVersion(), items);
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
