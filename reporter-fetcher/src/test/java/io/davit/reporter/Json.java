package io.davit.reporter;

import com.google.protobuf.ByteString;
import io.davit.reporter.internal.cnr.CnrField;
import io.davit.reporter.internal.cnr.ReportedValue;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** JSON written with single quotes, for legible tests. */
public final class Json {
  private Json() {}

  public static String text(String quoted) {
    return quoted.replace('\'', '"');
  }

  public static JsonNode json(String quoted) {
    return JsonMapper.shared().readTree(text(quoted));
  }

  public static ReportedValue value(CnrField field, String quoted) {
    return ReportedValue.parse(field, ByteString.copyFromUtf8(text(quoted)));
  }
}
