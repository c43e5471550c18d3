package io.davit.spd;

import static io.davit.spd.SpdLookup.Status.UNAVAILABLE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.davit.core.CheckpointStore;
import io.davit.testkit.ApiRefusal;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import tools.jackson.databind.node.ObjectNode;

class OfflineTest extends Rig {
  private List<String> saved() throws IOException {
    return CheckpointStore.open(stateDir).names("");
  }

  private void cache(String name, String hash) {
    publish(name, hash);
    start();
    assertThat(hash(name)).isEqualTo(hash);
  }

  @Test
  void aRestartWithTheServerDownServesWhatItHadUnderTheLongestNames() {
    String namespace = "n".repeat(63);
    String name = "a".repeat(253);
    ObjectNode longest = profile(name, "h1").put("novel", "kept");
    longest.withObjectProperty("metadata").put("namespace", namespace);
    server.put(SPD, longest);
    start();
    ServiceProfileDescriptor before = fetcher.lookup(namespace, name).profile().orElseThrow();
    server.stop();

    start();

    SpdLookup after = fetcher.lookup(namespace, name);
    assertThat(after.profile()).contains(before);
    assertThat(after.profile().orElseThrow().toJson()).contains("\"novel\":\"kept\"");
    assertThat(after.isStale()).isTrue();
    assertThat(lookup("other").status()).isEqualTo(UNAVAILABLE);
  }

  @Test
  void withNothingToServeAndNoServerItIsAliveButNotReady() {
    server.stop();
    start();

    assertThat(fetcher.health().live()).isTrue();
    assertThat(fetcher.health().ready()).isFalse();
  }

  @Test
  void aRestoredProfileThatTheCncVouchesForCostsNoRequest() {
    cache("web", "h1");

    start();
    advance(10);

    assertThat(lookup("web").isStale()).isFalse();
    assertThat(gets()).hasSize(1);
  }

  @Test
  void aDeletedProfileLeavesMemoryAndDisk() throws IOException {
    cache("web", "h1");
    await().until(() -> saved().equals(List.of("spd/ns/web")));

    server.delete(SPD, "ns", "web");
    putCnc();

    advanceUntil(() -> heard.contains("web=gone") && saved().isEmpty());
    assertThat(hash("web")).isEqualTo("none");
    assertThat(total("spd_manager_delete_cache")).isEqualTo(1);
  }

  @Test
  void a404ThatIsNotTheApiServersOwnDeletesNothing() throws IOException {
    cache("web", "h1");
    server.intercept(request -> {
      if (request.is("get", SPD)) {
        throw ApiRefusal.plainText(404, "404 page not found");
      }
    });

    putCnc();

    advanceUntil(() -> lookup("web").isStale());
    assertThat(hash("web")).isEqualTo("h1");
    assertThat(problems()).contains("is the ServiceProfileDescriptor CRD installed?");
  }

  @Test
  void anUnusedProfileExpiresAndAUsedOneStays() throws IOException {
    server.put(SPD, profile("idle", "h1"));
    server.put(SPD, profile("busy", "h1"));
    putCnc("idle", "h1", "busy", "h1");
    start(builder -> builder.unusedTimeout(Duration.ofSeconds(10)));
    assertThat(hash("idle")).isEqualTo(hash("busy"));
    await().until(() -> saved().size() == 2);

    for (int i = 0; i < 30; i++) {
      advance(1);
      assertThat(hash("busy")).isEqualTo("h1");
    }

    await().until(() -> saved().equals(List.of("spd/ns/busy")));
    assertThat(gets()).hasSize(2);
    assertThat(hash("idle")).isEqualTo("h1");
    assertThat(gets()).hasSize(3);
  }

  @Test
  void nothingExpiresWhileTheServerIsAway() throws IOException {
    cache("web", "h1");
    server.stop();
    start(builder -> builder.unusedTimeout(Duration.ofSeconds(10)));

    advance(120);

    assertThat(hash("web")).isEqualTo("h1");
    assertThat(saved()).hasSize(1);
  }

  @Test
  void aFailedWriteIsReportedAndRetriedAndTheProfileIsServedMeanwhile(@TempDir Path elsewhere)
      throws IOException {
    publish("web", "h1");
    start();
    Files.move(stateDir, elsewhere.resolve("moved"));
    Files.createFile(stateDir);

    assertThat(hash("web")).isEqualTo("h1");
    await().until(() -> problems().contains("cannot save \"spd/ns/web\""));
    Files.delete(stateDir);

    advanceUntil(() -> problems().isEmpty());
    assertThat(saved()).containsExactly("spd/ns/web");
    assertThat(total("spd_manager_checkpoint_write_failed")).isPositive();
  }

  @Test
  void anUnreadableCheckpointCostsOnlyItsOwnProfile() throws IOException {
    cache("web", "h1");
    CheckpointStore store = CheckpointStore.open(stateDir);
    store.write("spd/ns/garbled", 1, "{\"spec\": 1}".getBytes(UTF_8));
    store.write("spd/ns/newer", 2, profile("newer", "h").toString().getBytes(UTF_8));
    server.stop();

    start();

    assertThat(hash("web")).isEqualTo("h1");
    assertThat(lookup("newer").status()).isEqualTo(UNAVAILABLE);
    assertThat(total("spd_manager_checkpoint_read_failed")).isEqualTo(2);
  }

  @Test
  void aCheckpointThatAnotherProcessDeletesIsSavedAgain() throws IOException {
    cache("web", "h1");
    await().until(() -> saved().size() == 1);
    assertThat(CheckpointStore.open(stateDir).delete("spd/ns/web")).isTrue();

    advance(65);

    await().until(() -> saved().equals(List.of("spd/ns/web")));
  }

  @Test
  void anUnusedProfileThatTheCncNoLongerListsExpiresAndIsNoLongerAskedFor() throws IOException {
    publish("web", "h1");
    start(builder -> builder.cacheTtl(Duration.ofSeconds(3)).unusedTimeout(Duration.ofSeconds(1)));
    assertThat(hash("web")).isEqualTo("h1");
    await().until(() -> saved().size() == 1);

    putCnc();
    await().until(() -> fetcher.cnc().orElseThrow().serviceProfiles().isEmpty());
    advanceUntil(() -> saved().isEmpty());

    // The second sweep, after 10 s, is the first to find it unused.
    assertThat(gets()).hasSizeLessThanOrEqualTo(4);
  }
}
