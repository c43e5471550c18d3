package io.davit.core.internal;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.davit.core.internal.discovery.DiscoveryTest;
import io.davit.core.internal.discovery.EndpointRegistry;
import io.davit.core.internal.discovery.PluginConnection;
import io.davit.core.internal.discovery.PluginType;
import io.davit.core.internal.text.Errors;
import io.davit.core.internal.text.Names;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import org.junit.jupiter.api.Test;

class LimitsTest extends WithRuntime {
  @Test
  void discoveryLooksEightDirectoriesDown() throws IOException {
    Path deepest = dir.resolve("d/".repeat(8));
    Files.createDirectories(deepest.resolve("d"));
    leaveStaleSocket(deepest.resolve("d/too-deep"));
    leaveStaleSocket(deepest.resolve("found"));
    EndpointRegistry<PluginConnection> registry =
        new EndpointRegistry<>(
            runtime.loop(), PluginType.REPORTER, Duration.ZERO, new DiscoveryTest());
    runtime.loop().run(() -> registry.discover(runtime.discovery()));
    keep(() -> runtime.loop().run(registry::close));

    eventually()
        .untilAsserted(() ->
            assertThat(runtime.loop().call(runtime::unclaimedSockets))
                .map(status -> status.socket().orElseThrow())
                .containsExactly(deepest.resolve("found")));
  }

  @Test
  void aPluginNameHasAtMost320Characters() {
    assertThat(Names.checkPluginName("name", "n".repeat(320))).hasSize(320);
    assertThatThrownBy(() -> Names.checkPluginName("name", "n".repeat(321)))
        .hasMessageContaining("1 to 320 characters");
  }

  @Test
  void textFromOutsideIsCutInMessages() {
    assertThat(Errors.oneLine("m".repeat(1000))).isEqualTo("m".repeat(1000));
    assertThat(Errors.oneLine("m".repeat(1001))).isEqualTo("m".repeat(1000) + "...");
    assertThat(Errors.quote("v".repeat(261))).isEqualTo('"' + "v".repeat(260) + "...\"");
  }
}
