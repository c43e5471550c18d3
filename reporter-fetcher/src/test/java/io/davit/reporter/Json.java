package io.davit.reporter;

import com.google.protobuf.ByteString;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** JSON written with single quotes, for legible tests. */
final class Json {
  private Json() {}

  static String text(String quoted) {
    return quoted.replace('\'', '"');
  }

  static JsonNode json(String quoted) {
    return JsonMapper.shared().readTree(text(quoted));
  }

  static ReportedValue value(CnrField field, String quoted) {
    return ReportedValue.parse(field, ByteString.copyFromUtf8(text(quoted)));
  }
}
