package io.davit.eviction;

import static io.davit.eviction.WirePlugin.forced;
import static io.davit.eviction.WirePlugin.soft;
import static org.assertj.core.api.Assertions.assertThat;

import io.davit.core.PodView;
import io.davit.testkit.PodBuilder;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.util.List;
import org.junit.jupiter.api.Test;

class SoftNoticeTest extends Rig {
  private final WirePlugin plugin = new WirePlugin("plugin");

  private static PodBuilder listening(String name) {
    return pod(name).annotation("katalyst.kubewharf.io/pod_soft_evict_notify", "true");
  }

  private Path notice(String pod) {
    return noticeDir.resolve(pod + "@@__@@default/soft_eviction_notify");
  }

  @Test
  void aPodThatAsksIsToldInsteadOfPromotedButCanStillBeForced() {
    PodView told = put(listening("a-told"));
    start(plugin.names(soft(told), soft(put("b-plain")), forced(put(listening("c-forced")))));

    assertThat(round()).containsExactly("b-plain", "c-forced");

    await().until(() -> Files.exists(notice("a-told")));
    assertThat(notice("a-told")).hasContent(clock.now().toString());
    assertThat(notice("c-forced")).doesNotExist();

    remove(told);
    roundsUntil(() -> !Files.exists(notice("a-told").getParent()));
  }

  @Test
  void aSuccessorDoesNotInheritTheNotice() {
    start(plugin.names(soft(put(listening("web")))));
    round();
    await().until(() -> Files.exists(notice("web")));

    put(listening("web").uid("successor"));

    roundsUntil(() -> !Files.exists(notice("web")));
    assertThat(notice("web").getParent()).as("the successor has it mounted").isDirectory();
  }

  @Test
  void whatAPodLeavesInItsDirectoryHarmsNothingElse() throws IOException {
    Path precious = Files.writeString(sandbox.dir().resolve("precious"), "kept");
    Files.createDirectories(notice("linker").getParent());
    Files.createSymbolicLink(notice("linker"), precious);
    Files.createDirectories(notice("blocker").resolve("inside"));
    Files.createDirectories(notice("departed").getParent());
    Path own = Files.writeString(notice("departed").resolveSibling("own"), "kept");
    start(plugin.names(soft(put(listening("blocker"))), soft(put(listening("linker")))));

    round();

    await().until(() -> problems().toString().contains("blocker@@__@@default"));
    assertThat(notice("linker")).hasContent(clock.now().toString());
    assertThat(precious).hasContent("kept");
    assertThat(own).hasContent("kept");
  }

  @Test
  void aRestartKeepsTheNoticesOfThePodsThatGotThem() throws IOException {
    put(listening("same").creationTime(clock.now().minusSeconds(60)));
    put(listening("successor").creationTime(clock.now().minusSeconds(20)));
    for (String pod : List.of("same", "successor", "departed")) {
      Files.createDirectories(notice(pod).getParent());
      Files.writeString(notice(pod), "earlier");
      Files.setLastModifiedTime(notice(pod), FileTime.from(clock.now().minusSeconds(40)));
    }
    start(plugin);

    round();
    await().until(() -> !Files.exists(notice("successor")) && !Files.exists(notice("departed")));
    // Passes over the directory take turns, so this notice shows that the first one is complete.
    plugin.names(soft(put(listening("later"))));
    roundsUntil(() -> Files.exists(notice("later")));

    assertThat(notice("same")).hasContent("earlier");
  }
}
