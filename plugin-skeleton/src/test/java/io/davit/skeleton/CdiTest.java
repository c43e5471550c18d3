package io.davit.skeleton;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class CdiTest {
  private static final String KIND = "example.com/gpu";
  private static final CdiEdits ENV = CdiEdits.none().withEnv("A", "1");
  private static final Path NULL = Path.of("/dev/null");

  @TempDir Path dir;

  @Test
  void writesOnlyTheFieldsInUse() throws IOException {
    CdiSpec spec =
        CdiSpec.builder(KIND).device("gpu0", ENV.withNode(NULL)).commonEdits(ENV).build();

    Path file = CdiDirectory.of(dir.resolve("new")).write(spec);

    assertThat(file)
        .hasFileName("example.com-gpu.json")
        .hasContent(
            """
            {"cdiVersion":"0.3.0","kind":"example.com/gpu","devices":[{"name":"gpu0",\
            "containerEdits":{"env":["A=1"],"deviceNodes":[{"path":"/dev/null",\
            "permissions":"rw"}]}}],"containerEdits":{"env":["A=1"]}}\
            """);
    assertThat(spec.qualifiedName("gpu0")).isEqualTo("example.com/gpu=gpu0");
  }

  @Test
  void declaresTheLowestVersionThatFits() {
    assertThat(spec(ENV.withMount(NULL, NULL)).version()).isEqualTo("0.3.0");
    assertThat(ENV.withMount(NULL, NULL).toTree().toString()).contains("[ro, ");
    assertThat(ENV.withWritableMount(NULL, NULL).toTree().toString()).contains("[rw, ");
    assertThat(spec(ENV.withMount("tmpfs", NULL, "tmpfs", List.of())).version()).isEqualTo("0.4.0");
    assertThat(spec(ENV.withNode(NULL, Path.of("/dev/x"), "r")).version()).isEqualTo("0.5.0");
    assertThat(CdiSpec.builder(KIND).device("0a", ENV).build().version()).isEqualTo("0.5.0");
    assertThat(CdiSpec.builder(KIND + ".x").device("a", ENV).build().version()).isEqualTo("0.6.0");
    assertThat(spec(ENV.withIntelRdtClass("gold")).version()).isEqualTo("0.7.0");
    assertThat(spec(ENV.withNetDevice("eth1", "net0").withAdditionalGid(5)).version())
        .isEqualTo("1.1.0");
    CdiSpec.Builder common = CdiSpec.builder(KIND).commonEdits(ENV.withAdditionalGid(5));
    assertThat(common.device("a", ENV).build().version()).isEqualTo("0.7.0");
  }

  @Test
  void escapesWhatTheRuntimesYamlParserWouldRefuseAndNothingElse() {
    String value = "\"\n/" + (char) 0x7f + (char) 0x85 + (char) 0x2028 + "é😀";

    byte[] json = spec(CdiEdits.none().withEnv("A", value)).toJson();

    assertThat(new String(json, StandardCharsets.UTF_8))
        .contains("A=\\\"\\n/\\u007f\\u0085\\u2028é😀");
  }

  @Test
  void refusesWhatWouldInvalidateTheFile() {
    for (String kind :
        List.of("gpu", "a/gpu", "ab.com/g", "1x.com/gpu", "a.com/b/cd", KIND + "\n")) {
      refused(() -> CdiSpec.builder(kind), "must be vendor/class");
    }
    for (String name : List.of("", "-a", "a b", "a/b", "a=")) {
      refused(() -> CdiSpec.builder(KIND).device(name, ENV), "letter or digit at both ends");
    }
    refused(() -> CdiSpec.builder(KIND).device("a", CdiEdits.none()), "at least one edit");
    refused(() -> CdiSpec.builder(KIND).device("a", ENV).device("a", ENV), "defined twice");
    refused(() -> spec(ENV).qualifiedName("other"), "has no device");
    refused(() -> ENV.withEnv("A=B", "c"), "contain '='");
    refused(() -> ENV.withEnv("A", "\0"), "NUL");
    refused(() -> ENV.withNode(Path.of("dev/null")), "must be absolute");
    refused(() -> ENV.withNode(NULL, NULL, "x"), "r, w and m");
    refused(() -> ENV.withAdditionalGid(0), "from 1");
    refused(() -> ENV.withIntelRdtClass(".."), "name of a directory");
    refused(() -> ENV.withNetDevice("a", "x").withNetDevice("b", "x"), "used twice");
    assertThatIllegalStateException().isThrownBy(() -> CdiSpec.builder(KIND).build());
  }

  @Test
  void keepsFilesInsideTheDirectoryAndRemovesOnlyTheOneNamed() throws IOException {
    CdiDirectory cdi = CdiDirectory.of(dir);
    refused(() -> cdi.write(spec(ENV), "../x"), "CDI name");
    refused(() -> cdi.write(spec(ENV), "x".repeat(235)), "has 256 characters; the limit is 255");
    cdi.write(spec(ENV));
    cdi.write(spec(ENV), "one");
    cdi.write(spec(ENV), "two");

    cdi.remove(KIND);
    cdi.remove(KIND, "one");
    cdi.remove(KIND, "one");

    assertThat(dir.toFile().list()).containsExactly("example.com-gpu_two.json");
  }

  @Test
  void readersNeverSeePartOfAFile() throws IOException {
    CdiDirectory cdi = CdiDirectory.of(dir);
    CdiSpec large = spec(ENV.withEnv("B", "x".repeat(100_000)));
    Path file = cdi.write(large);
    long size = Files.size(file);

    CompletableFuture<Void> writes = new CompletableFuture<>();
    new Thread(
            () -> {
              try {
                for (int i = 0; i < 20; i++) {
                  cdi.write(large);
                }
                writes.complete(null);
              } catch (IOException | RuntimeException e) {
                writes.completeExceptionally(e);
              }
            })
        .start();
    do {
      assertThat(Files.readAllBytes(file).length).isEqualTo(size);
      assertThat(dir.toFile().list((_, name) -> name.endsWith(".json"))).hasSize(1);
    } while (!writes.isDone());
    writes.join();
  }

  private static CdiSpec spec(CdiEdits edits) {
    return CdiSpec.builder(KIND).device("a", edits).build();
  }

  private static void refused(ThrowingCallable call, String rule) {
    assertThatIllegalArgumentException().isThrownBy(call).withMessageContaining(rule);
  }
}
