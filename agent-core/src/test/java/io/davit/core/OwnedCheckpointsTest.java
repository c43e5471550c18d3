package io.davit.core;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class OwnedCheckpointsTest {
  @TempDir Path dir;
  private CheckpointStore shared;
  private CheckpointStore a;
  private CheckpointStore b;

  @BeforeEach
  void open() throws IOException {
    shared = CheckpointStore.open(dir);
    a = shared.ownedBy("T/a/b");
    b = shared.ownedBy("T/a_b");
  }

  private static String read(CheckpointStore store, String name) throws IOException {
    return store.read(name, 1).map(saved -> new String(saved.payload(), UTF_8)).orElse("none");
  }

  private List<Path> ownedFiles() throws IOException {
    try (Stream<Path> files = Files.walk(dir)) {
      return files
          .filter(file -> file.toString().contains(".ckpt") && !file.getParent().equals(dir))
          .sorted()
          .toList();
    }
  }

  @Test
  void eachOwnerHasItsOwnNamesAndLocksAndLeavesNothingAfterADeletion() throws IOException {
    a.write("state", 1, "a".getBytes(UTF_8));
    a.locked("state", () -> CompletableFuture.supplyAsync(this::writeB).join());
    assertThat(List.of(read(a, "state"), read(b, "state"), read(shared, "state")))
        .containsExactly("a", "b", "none");
    assertThat(a.delete("state") && b.delete("state")).isTrue();
    assertThat(ownedFiles()).isEmpty();
  }

  private boolean writeB() {
    try {
      b.write("state", 1, "b".getBytes(UTF_8));
      return true;
    } catch (IOException e) {
      throw new AssertionError(e);
    }
  }

  @Test
  void anOwnerFindsWhatItWroteToTheSharedStoreWhateverAnotherDoes() throws IOException {
    shared.withBootId("earlier").write("state", 1, "old".getBytes(UTF_8));
    b.write("state", 1, "b".getBytes(UTF_8));
    assertThat(b.delete("state")).isTrue();
    assertThat(read(b, "state")).isEqualTo("none");
    assertThat(b.names("")).isEmpty();

    assertThat(a.names("st")).containsExactly("state");
    assertThat(a.read("state", 1).orElseThrow().sameBoot()).isFalse();
    a.update(
        "state",
        1,
        old ->
            Optional.of((new String(old.orElseThrow().payload(), UTF_8) + "er").getBytes(UTF_8)));
    assertThat(read(CheckpointStore.open(dir).ownedBy("T/a/b"), "state")).isEqualTo("older");
    assertThat(a.names("")).containsExactly("state");
    assertThat(read(shared, "state")).isEqualTo("old");
  }

  @Test
  void damageDoesNotBringBackTheSharedCheckpoint() throws IOException {
    shared.write("state", 1, "old".getBytes(UTF_8));
    a.write("state", 1, "new".getBytes(UTF_8));
    Files.writeString(ownedFiles().get(0), "cut");
    assertThat(read(a, "state")).isEqualTo("none");
    assertThat(read(a, "state")).isEqualTo("none");
  }

  @Test
  void aNewerSharedCheckpointIsNeitherReadNorHidden() throws IOException {
    shared.write("state", 2, new byte[1]);
    assertThatThrownBy(() -> a.read("state", 1)).isInstanceOf(CheckpointTooNewException.class);
    assertThatThrownBy(() -> a.write("state", 1, new byte[0]))
        .isInstanceOf(CheckpointTooNewException.class);
    assertThat(a.read("state", 2)).isPresent();
  }

  @Test
  void theOwnersDirectoryKeepsItsName() throws IOException {
    shared.ownedBy("DevicePlugin/example.com/fuse");
    assertThat(dir.resolve("davit-DevicePlugin_example.com_fuse-4c2a4a83b087f60bc29c542098b3a9c5"))
        .isDirectory();
  }
}
