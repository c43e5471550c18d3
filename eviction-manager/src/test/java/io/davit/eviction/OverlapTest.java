package io.davit.eviction;

import static io.davit.eviction.WirePlugin.forced;
import static org.assertj.core.api.Assertions.assertThat;

import io.davit.core.NodeAgent;
import io.davit.core.PluginStatus;
import java.io.IOException;
import java.nio.file.Files;
import java.time.Duration;
import org.junit.jupiter.api.Test;

/** Two managers with one state directory, as in a rolling update. */
class OverlapTest extends Rig {
  private final WirePlugin plugin = new WirePlugin("plugin");

  private NodeAgent startAnother() {
    NodeAgent other = sandbox.start(agentBuilder().add(builder.build()).build());
    await().until(() -> other.health().ready());
    return other;
  }

  @Test
  void theSecondStandsByUntilTheFirstStops() {
    killer = victim -> {};
    builder.burst(1);
    start(plugin.names(forced(put("a"))));
    NodeAgent second = startAnother();
    await().until(() -> second.plugins().stream().anyMatch(PluginStatus::registered));

    round();
    round();

    assertThat(second.health().problems()).singleElement().asString().contains("standing by");
    assertThat(victims).hasSize(1);

    agent.close();
    awaitRounds()
        .until(() -> {
          clock.advance(Duration.ofMillis(500));
          return victims.size() == 2;
        });
    assertThat(second.health().problems()).isEmpty();
  }

  @Test
  void aDryRunKeepsNobodyFromActing() {
    builder.dryRun(true);
    startAnother();
    builder.dryRun(false);
    start(plugin.names(forced(put("a"))));
    await().until(() -> manager.plugins().stream().anyMatch(PluginStatus::registered));

    assertThat(round()).containsExactly("a");
  }

  @Test
  void aManagerThatCannotLockStillEvictsAndSaysSo() throws IOException {
    Files.createFile(agentState);
    start(plugin.names(forced(put("a"))));

    assertThat(round()).containsExactly("a");
    assertThat(problems()).singleElement().asString().contains("cannot lock");
  }
}
