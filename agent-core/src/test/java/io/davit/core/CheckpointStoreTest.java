package io.davit.core;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.davit.core.internal.files.AtomicFiles;
import io.davit.core.internal.files.AtomicFiles.Step;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.stream.Stream;
import java.util.zip.CRC32C;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class CheckpointStoreTest {
  @TempDir Path dir;
  private final List<String> damaged = new ArrayList<>();
  private CheckpointStore store;

  @BeforeEach
  void open() throws IOException {
    store = CheckpointStore.open(dir, damaged::add);
  }

  @Test
  void tellsARestartFromAReboot() throws IOException {
    store.write("a", 1, bytes("one"));
    Checkpoint restarted = CheckpointStore.open(dir).read("a", 1).orElseThrow();
    assertThat(restarted.payload()).isEqualTo(bytes("one"));
    assertThat(restarted.sameBoot()).isTrue();
    assertThat(store.withBootId("next").read("a", 1).orElseThrow().sameBoot()).isFalse();
  }

  @Test
  void keepsFilesAndNewDirectoriesPrivate() throws IOException {
    store.write("a", 1, bytes("one"));
    CheckpointStore.open(dir.resolve("x/y"));
    assertThat(mode(only(".ckpt"))).isEqualTo("rw-------");
    assertThat(mode(dir.resolve("x/y"))).isEqualTo("rwx------");
  }

  @Test
  void anyNameStaysInsideTheDirectoryAndApartFromOthers() throws IOException {
    List<String> names =
        List.of("", "..", "../x", "a/b", "a_b", "a\0\n*{", "SPD_a", "日本😀", "n".repeat(70_000));
    for (String name : names) {
      store.write(name, 1, bytes(name));
    }
    for (String name : names) {
      assertThat(text(name)).isEqualTo(name);
      assertThat(store.names(name)).contains(name);
    }
    assertThat(store.names("")).containsExactlyInAnyOrderElementsOf(names);
    assertThat(store.names("a/")).containsExactly("a/b");
    assertThat(files(".ckpt"))
        .hasSameSizeAs(names)
        .allMatch(file -> file.getFileName().toString().startsWith("davit-"));
    assertThatThrownBy(() -> store.read("\ud800", 1)).hasMessageContaining("surrogate");
  }

  @Test
  void deletesDirectlyAndThroughUpdate() throws IOException {
    store.write("a", 1, bytes("one"));
    store.write("b", 1, bytes("two"));
    assertThat(store.delete("a")).isTrue();
    assertThat(store.delete("a")).isFalse();
    store.update("b", 1, current -> Optional.empty());
    assertThat(store.names("")).isEmpty();
  }

  @Test
  void syncsTheFileBeforeTheRenameAndTheDirectoryAfter() throws IOException {
    List<Step> steps = new ArrayList<>();
    probed(steps::add).write("a", 1, bytes("one"));
    assertThat(steps).containsExactly(Step.WRITE, Step.SYNC_FILE, Step.RENAME, Step.SYNC_DIRECTORY);
    steps.clear();
    probed(steps::add).delete("a");
    assertThat(steps).containsExactly(Step.DELETE, Step.SYNC_DIRECTORY);
  }

  @ParameterizedTest
  @EnumSource(names = {"WRITE", "SYNC_FILE", "RENAME", "SYNC_DIRECTORY"})
  void aFailedWriteKeepsTheOldStateAndARetryPersists(Step step) throws IOException {
    store.write("a", 1, bytes("old"));
    for (String name : List.of("a", "absent")) {
      assertThatThrownBy(() -> failing(step).write(name, 1, bytes("new")))
          .hasMessageContainingAll("cannot write checkpoint", "disk full");
    }
    assertThat(text("a")).isEqualTo("old");
    assertThat(store.read("absent", 1)).isEmpty();
    assertThat(files(".tmp")).isEmpty();
    store.write("a", 1, bytes("new"));
    assertThat(text("a")).isEqualTo("new");
  }

  @ParameterizedTest
  @EnumSource(names = {"DELETE", "SYNC_DIRECTORY"})
  void aFailedDeleteKeepsTheOldState(Step step) throws IOException {
    store.write("a", 1, bytes("old"));
    assertThatThrownBy(() -> failing(step).delete("a")).hasMessageContaining("cannot delete");
    assertThat(text("a")).isEqualTo("old");
  }

  @Test
  void anUpgradeReadsOldDataAndARollbackLeavesNewDataAlone() throws IOException {
    store.write("a", 1, bytes("v1"));
    assertThat(store.read("a", 2).orElseThrow().version()).isEqualTo(1);
    store.write("a", 2, bytes("v2"));
    assertUntouchable("format version 2");
  }

  @Test
  void aNewerContainerIsNotDamage() throws IOException {
    store.write("a", 1, bytes("v1"));
    byte[] file = Files.readAllBytes(only(".ckpt"));
    ByteBuffer.wrap(file).putInt(8, 2);
    Files.write(only(".ckpt"), resealed(file));
    assertUntouchable("container version 2");
    assertThat(store.names("")).isEmpty();
  }

  @Test
  void everyCutOrAlteredFileIsSetAside() throws IOException {
    store.write("a", 1, bytes("payload"));
    Path path = only(".ckpt");
    byte[] good = Files.readAllBytes(path);
    for (int i = 0; i < good.length; i++) {
      byte[] altered = good.clone();
      altered[i] ^= 2;
      for (byte[] bad : List.of(Arrays.copyOf(good, i), altered)) {
        Files.write(path, bad);
        assertThat(store.read("a", 1)).isEmpty();
        assertThat(only(".damaged")).hasBinaryContent(bad);
      }
    }
    assertThat(damaged).hasSize(2 * good.length).containsOnly("a");
  }

  @Test
  void fuzzedFilesWithAValidChecksumGiveOnlyDeclaredErrors() throws IOException {
    byte[] good = new CheckpointFile(1, "boot", "a", bytes("payload")).encode();
    Random random = new Random(1);
    int refused = 0;
    for (int i = 0; i < 20_000; i++) {
      byte[] bad = Arrays.copyOf(good, 4 + random.nextInt(good.length + 8));
      bad[random.nextInt(bad.length)] = (byte) random.nextInt();
      try {
        assertThat(CheckpointFile.decode(dir, resealed(bad)).payload()).hasSizeLessThan(bad.length);
      } catch (CheckpointFile.DamagedException | CheckpointTooNewException expected) {
        refused++;
      }
    }
    assertThat(refused).isBetween(1, 19_999);
  }

  @Test
  void aFileCopiedFromAnotherNameIsDamage() throws IOException {
    store.write("a", 1, bytes("one"));
    Files.write(only(".ckpt"), new CheckpointFile(1, "boot", "b", bytes("two")).encode());
    assertThat(store.read("a", 1)).isEmpty();
    assertThat(damaged).containsExactly("a");
  }

  @Test
  void keepsABoundedNumberOfDamagedFilesEvenIfTheListenerThrows() throws IOException {
    for (int i = 0; i < 20; i++) {
      store.write("n" + i, 1, bytes("x"));
    }
    for (Path file : files(".ckpt")) {
      Files.writeString(file, "");
    }
    CheckpointStore throwing =
        CheckpointStore.open(
            dir,
            name -> {
              throw new IllegalStateException("broken sink");
            });
    assertThat(throwing.names("")).isEmpty();
    assertThat(files(".damaged")).hasSize(16);
  }

  @Test
  void openingRemovesOnlyOurOwnStaleTemporaryFiles() throws IOException {
    for (String name : List.of(".davit-1.tmp", "other.tmp")) {
      Files.setLastModifiedTime(Files.createFile(dir.resolve(name)), FileTime.fromMillis(1000));
    }
    Files.createFile(dir.resolve(".davit-2.tmp"));
    CheckpointStore.open(dir);
    assertThat(files(".tmp"))
        .containsExactlyInAnyOrder(dir.resolve("other.tmp"), dir.resolve(".davit-2.tmp"));
  }

  @Test
  void refusesAnOversizedPayload() throws IOException {
    store.write("a", 1, bytes("old"));
    assertThatThrownBy(() -> store.write("a", 1, new byte[16 << 20]))
        .hasMessageContaining("the limit is 16777216");
    assertThat(text("a")).isEqualTo("old");
  }

  @Test
  void namesTheDirectoryThatItCannotUse() throws IOException {
    Path file = Files.createFile(dir.resolve("file"));
    assertThatThrownBy(() -> CheckpointStore.open(file))
        .hasMessage("cannot keep checkpoints in %s: %s is not a directory", file, file);
  }

  @Test
  void aForbiddenDirectoryIsExplainedWithTheUserAndTheFix() {
    assertThat(CheckpointStore.cannotOpen(Path.of("/state"), new AccessDeniedException("/state")))
        .hasMessage(
            "cannot keep checkpoints in /state: user %s cannot write there; run as root, or set stateDir",
            System.getProperty("user.name"));
  }

  private void assertUntouchable(String why) throws IOException {
    byte[] before = Files.readAllBytes(only(".ckpt"));
    assertThatThrownBy(() -> store.read("a", 1))
        .isInstanceOf(CheckpointTooNewException.class)
        .hasMessageContaining(why);
    assertThatThrownBy(() -> store.write("a", 1, bytes("x")))
        .isInstanceOf(CheckpointTooNewException.class);
    assertThat(only(".ckpt")).hasBinaryContent(before);
    assertThat(damaged).isEmpty();
  }

  private static byte[] resealed(byte[] file) {
    CRC32C crc = new CRC32C();
    crc.update(file, 0, file.length - 4);
    ByteBuffer.wrap(file).putInt(file.length - 4, (int) crc.getValue());
    return file;
  }

  private CheckpointStore failing(Step failing) {
    return probed(step -> {
      if (step == failing) {
        throw new IOException("disk full");
      }
    });
  }

  private CheckpointStore probed(AtomicFiles.Probe probe) {
    return new CheckpointStore(dir, damaged::add, "boot", new AtomicFiles(probe), Duration.ZERO);
  }

  private String text(String name) throws IOException {
    return new String(store.read(name, 1).orElseThrow().payload(), UTF_8);
  }

  private Path only(String suffix) throws IOException {
    assertThat(files(suffix)).hasSize(1);
    return files(suffix).get(0);
  }

  private List<Path> files(String suffix) throws IOException {
    try (Stream<Path> all = Files.list(dir)) {
      return all.filter(file -> file.toString().endsWith(suffix)).toList();
    }
  }

  private static String mode(Path path) throws IOException {
    return PosixFilePermissions.toString(Files.getPosixFilePermissions(path));
  }

  private static byte[] bytes(String text) {
    return text.getBytes(UTF_8);
  }
}
