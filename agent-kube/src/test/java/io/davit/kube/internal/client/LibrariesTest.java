package io.davit.kube.internal.client;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import java.io.ByteArrayInputStream;
import java.io.InputStream;
import org.junit.jupiter.api.Test;

class LibrariesTest {
  @Test
  void aModelBuiltOnJackson2IsRefusedByName() {
    ClassLoader older =
        new ClassLoader(getClass().getClassLoader()) {
          @Override
          public InputStream getResourceAsStream(String name) {
            return name.endsWith("/ResourceClaim.class")
                ? new ByteArrayInputStream("com/fasterxml/jackson/databind".getBytes(UTF_8))
                : super.getResourceAsStream(name);
          }
        };

    assertThatIllegalStateException()
        .isThrownBy(() -> Libraries.check(older))
        .withMessageMatching(".* io.fabric8:kubernetes-model-resource \\d.*needs 8.0 or later.*");
  }
}
