package io.davit.kube.internal;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.ByteString;
import io.davit.kube.internal.http.JsonEncoding;
import java.io.IOException;
import org.junit.jupiter.api.Test;
import tools.jackson.databind.JsonNode;

class NestingLimitTest {
  @Test
  void anObjectHasAtMost200Levels() throws IOException {
    assertThat(JsonEncoding.object(nested(200)).has("a")).isTrue();
    assertThatThrownBy(() -> JsonEncoding.object(nested(201)))
        .hasMessage("nested more than 200 deep");
  }

  @Test
  void anAnswerDeeperThanTheApiServerStoresIsNotRead() throws IOException {
    assertThat(nested(10_010).has("a")).isTrue();
    assertThatThrownBy(() -> nested(10_011))
        .isInstanceOf(IOException.class)
        .hasMessageContaining("nesting depth");
  }

  private static JsonNode nested(int levels) throws IOException {
    return JsonEncoding.parse(
        ByteString.copyFromUtf8("{\"a\":".repeat(levels) + "0" + "}".repeat(levels)));
  }
}
