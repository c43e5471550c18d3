package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.skeleton.CdiDirectory;
import io.davit.skeleton.CdiEdits;
import io.davit.skeleton.CdiEdits.HookStage;
import io.davit.skeleton.CdiSpec;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** The CDI project's own loader reads our files, and agrees on the lowest version for each. */
class CdiIT {
  @RegisterExtension static final RealNode node = new RealNode();

  private static final CdiEdits NONE = CdiEdits.none();

  @TempDir Path dir;

  @Test
  void everyEditReachesTheOciSpec() throws IOException {
    List<CdiEdits> edits =
        List.of(
            NONE.withEnv("A", "old").withEnv("A", "b=c"),
            NONE.withNode(Path.of("/dev/null")),
            NONE.withNode(Path.of("/dev/zero"), Path.of("/dev/gpu0"), "r"),
            NONE.withMount(Path.of("/etc"), Path.of("/host etc")),
            NONE.withMount("tmpfs", Path.of("/scratch"), "tmpfs", List.of("size=1m")),
            NONE.withHook(HookStage.CREATE_CONTAINER, Path.of("/bin/true"), "x y"),
            NONE.withAdditionalGid(4294967295L),
            NONE.withIntelRdtClass("gold"),
            NONE.withNetDevice("eth1", "net0"));
    List<String> names = new ArrayList<>();
    for (CdiEdits edit : edits) {
      String name = "d" + names.size();
      CdiSpec spec = CdiSpec.builder("example.com/gpu").device(name, edit).build();
      CdiDirectory.of(dir).write(spec, name);
      names.add(spec.qualifiedName(name));
    }

    JsonNode oci = apply(names);

    assertThat(strings(oci.at("/process/env"))).containsExactly("A=b=c");
    assertThat(oci.at("/linux/devices").findValuesAsString("path"))
        .containsExactly("/dev/null", "/dev/gpu0");
    assertThat(oci.at("/linux/devices/1/minor").asInt()).isEqualTo(5);
    assertThat(oci.at("/linux/resources/devices").findValuesAsString("access"))
        .containsExactly("rw", "r");
    assertThat(oci.at("/mounts/0/destination").asString()).isEqualTo("/host etc");
    assertThat(strings(oci.at("/mounts/0/options"))).contains("ro", "bind");
    assertThat(oci.at("/mounts/1/type").asString()).isEqualTo("tmpfs");
    assertThat(strings(oci.at("/hooks/createContainer/0/args")))
        .containsExactly("/bin/true", "x y");
    assertThat(oci.at("/process/user/additionalGids/0").asLong()).isEqualTo(4294967295L);
    assertThat(oci.at("/linux/intelRdt/closID").asString()).isEqualTo("gold");
    assertThat(oci.at("/linux/netDevices/eth1/name").asString()).isEqualTo("net0");
  }

  @Test
  void commonEditsHooksAndUnusualNamesLoad() throws IOException {
    CdiEdits hooks = NONE;
    for (HookStage stage : HookStage.values()) {
      hooks = hooks.withHook(stage, Path.of("/bin/true"));
    }
    CdiDirectory cdi = CdiDirectory.of(dir);
    cdi.write(CdiSpec.builder("example.com/a.b").device("x", hooks).build());
    cdi.write(
        CdiSpec.builder("ab/cd")
            .device("0:1_x", NONE.withEnv("B", ""))
            .commonEdits(NONE.withEnv("A", "1"))
            .build());

    JsonNode oci = apply(List.of("example.com/a.b=x", "ab/cd=0:1_x"));

    assertThat(oci.path("hooks")).hasSize(HookStage.values().length);
    assertThat(strings(oci.at("/process/env"))).containsExactly("A=1", "B=");
  }

  @Test
  void anyTextArrivesUnchanged() throws IOException {
    StringBuilder text = new StringBuilder(" # \\u0041 $1 ");
    for (int c = 1; c <= 0xFFFF; c++) {
      if (!Character.isSurrogate((char) c)) {
        text.append((char) c).append(' ');
      }
    }
    new Random(4).ints(500, 0x10000, 0x110000).forEach(text::appendCodePoint);
    CdiDirectory.of(dir)
        .write(
            CdiSpec.builder("example.com/gpu")
                .device("a", NONE.withEnv("A", text.toString()))
                .build());

    JsonNode oci = apply(List.of("example.com/gpu=a"));

    assertThat(oci.at("/process/env/0").asString()).isEqualTo("A=" + text);
  }

  /** The OCI spec of an empty container that is given these devices. */
  private JsonNode apply(List<String> devices) {
    List<String> args = new ArrayList<>(List.of(dir.toString()));
    args.addAll(devices);
    Program check = node.start(Launch.go("cdi-check", args.toArray(String[]::new)));
    return JsonMapper.shared().readTree(check.awaitSuccess());
  }

  private static List<String> strings(JsonNode array) {
    return array.valueStream().map(JsonNode::asString).toList();
  }
}
