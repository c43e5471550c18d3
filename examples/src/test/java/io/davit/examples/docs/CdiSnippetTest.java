package io.davit.examples.docs;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.skeleton.CdiDirectory;
import io.davit.skeleton.CdiEdits;
import io.davit.skeleton.CdiSpec;
import java.io.IOException;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class CdiSnippetTest {
  @Test
  void writesAFileForADevicePlugin(@TempDir Path dir) throws IOException {
    CdiEdits edits = CdiEdits.none().withNode(Path.of("/dev/fuse")).withEnv("FUSE", "1");
    CdiSpec spec = CdiSpec.builder("example.com/fuse").device("fuse0", edits).build();
    CdiDirectory.of(dir).write(spec);
    String name = spec.qualifiedName("fuse0"); // example.com/fuse=fuse0

    assertThat(name).isEqualTo("example.com/fuse=fuse0");
    assertThat(dir.resolve("example.com-fuse.json")).content().contains("/dev/fuse", "FUSE=1");
  }
}
