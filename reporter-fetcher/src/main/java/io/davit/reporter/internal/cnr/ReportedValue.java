package io.davit.reporter.internal.cnr;

import com.google.protobuf.ByteString;
import io.davit.kube.internal.http.JsonTrees;
import java.util.Comparator;
import tools.jackson.core.JacksonException;
import tools.jackson.core.ObjectReadContext;
import tools.jackson.core.StreamReadConstraints;
import tools.jackson.core.TokenStreamFactory;
import tools.jackson.core.json.JsonFactory;
import tools.jackson.databind.JsonNode;

/**
 * The checked value of one reported field.
 *
 * @param bytes as reported, which decides its place in a merge
 * @param size how many bytes it takes as published
 */
public record ReportedValue(ByteString bytes, JsonNode json, int size) {
  static final int MAX_DEPTH = 32;
  static final int MAX_TOKENS = 150_000;

  /** Katalyst's order: as text, of the bytes printed the way Go does, {@code [123 34 125]}. */
  static final Comparator<ByteString> KATALYST_ORDER = ReportedValue::compareAsPrinted;

  private static final JsonFactory FACTORY =
      JsonFactory.builder()
          .streamReadConstraints(
              StreamReadConstraints.builder()
                  .maxNestingDepth(MAX_DEPTH)
                  .maxTokenCount(MAX_TOKENS)
                  .build())
          // Otherwise keys from plugins would stay in a table shared by all parsers.
          .disable(TokenStreamFactory.Feature.CANONICALIZE_PROPERTY_NAMES)
          .build();

  /**
   * Reads a value. JSON's null, which is how Go writes an empty list or map, gives a missing node.
   *
   * @throws IllegalArgumentException saying what is wrong with it
   */
  public static ReportedValue parse(CnrField field, ByteString bytes) {
    JsonNode json;
    try {
      json =
          JsonTrees.read(
              FACTORY.createParser(ObjectReadContext.empty(), bytes.toStringUtf8()), true);
    } catch (JacksonException e) {
      throw new IllegalArgumentException("cannot read its JSON: " + e.getOriginalMessage(), e);
    }
    if (json.isMissingNode()) {
      throw new IllegalArgumentException("it holds no JSON; to clear a field, report null");
    }
    JsonNode clean = json.isNull() ? JsonSchema.NODES.missingNode() : field.schema.clean(json);
    return new ReportedValue(bytes, clean, JsonTrees.write(clean).length);
  }

  private static int compareAsPrinted(ByteString a, ByteString b) {
    int last = Math.min(a.size(), b.size()) - 1;
    int i = 0;
    while (i < last && a.byteAt(i) == b.byteAt(i)) {
      i++;
    }
    return printed(a, i).compareTo(printed(b, i));
  }

  private static String printed(ByteString bytes, int i) {
    return bytes.isEmpty()
        ? "]"
        : Byte.toUnsignedInt(bytes.byteAt(i)) + (i == bytes.size() - 1 ? "]" : " ");
  }
}
