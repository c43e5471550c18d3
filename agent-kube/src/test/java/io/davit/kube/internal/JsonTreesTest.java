package io.davit.kube.internal;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.ByteString;
import io.davit.kube.internal.http.JsonTrees;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

class JsonTreesTest {
  @ParameterizedTest
  @ValueSource(
      strings = {
        "null",
        " 1 ",
        "[]",
        "[[],{},[null,true,false]]",
        "[-0,2147483648,9223372036854775808,0.1,1e300,1.0]",
        "{\"a\":{\"b\":[{\"c\":1},2],\"\":\"\"},\"d\":[],\"d\":{}}",
        "\"é\\n\\\"\\u0001😀\""
      })
  void readsAndWritesAsJacksonsMapperDoes(String text) {
    JsonNode tree = JsonTrees.read(ByteString.copyFromUtf8(text));

    assertThat((Object) tree).isEqualTo(JsonMapper.shared().readTree(text));
    assertThat(JsonTrees.write(tree)).isEqualTo(JsonMapper.shared().writeValueAsBytes(tree));
  }

  @ParameterizedTest
  @ValueSource(strings = {"{", "[1", "[1]]", "{} {}", "1 2", "{\"a\":}", "[1}"})
  void refusesWhatIsNotOneValue(String text) {
    assertThatThrownBy(() -> JsonTrees.read(ByteString.copyFromUtf8(text)))
        .isInstanceOf(JacksonException.class);
  }
}
