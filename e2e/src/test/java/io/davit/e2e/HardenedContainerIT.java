package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Mounts that only root can make, in the node's private {@code /run}. */
class HardenedContainerIT {
  @RegisterExtension static final RealNode node = new RealNode();

  @Test
  void aPluginServesQuietlyWhenNothingInItsTemporaryDirectoryMayRun() throws IOException {
    String noexec = Files.createDirectory(Path.of("/run/noexec")).toString();
    node.run("mount", "-t", "tmpfs", "-o", "noexec,size=8m", "tmpfs", noexec);

    Program plugin =
        node.start(Launch.example("eni", "--shared", "3").jvm("-Djava.io.tmpdir=" + noexec));

    node.awaitAllocatable("vke.volcengine.com/eni-ip", 3);
    assertThat(plugin.output()).doesNotContain("WARN", "ERROR");
  }
}
