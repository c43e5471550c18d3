package io.davit.core.internal.files;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.core.internal.WithRuntime;
import java.io.IOException;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.WatchService;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.Test;

class DirectoryWatcherTest extends WithRuntime {
  @Test
  void followsADirectoryThatComesGoesAndComesAgain() throws Exception {
    follows(runtime.watcher());
  }

  @Test
  void pollsWhenInotifyIsRefused() throws Exception {
    follows(
        keep(
            new DirectoryWatcher(
                runtime.loop(),
                Thread::new,
                () -> {
                  throw new IOException("too many open files");
                })));
  }

  @Test
  void pollsWhenEventsAreLost() throws Exception {
    // Another reader takes the events before the watcher can.
    WatchService service = FileSystems.getDefault().newWatchService();
    Files.createDirectory(dir.resolve("plugins"));
    DirectoryWatcher watcher =
        keep(
            new DirectoryWatcher(
                runtime.loop(),
                task ->
                    new Thread(() -> {
                      try {
                        service.take(); // never reset, so no later event is signalled
                        task.run();
                      } catch (InterruptedException e) {
                        Thread.currentThread().interrupt();
                      }
                    }),
                () -> service));
    follows(watcher);
  }

  @Test
  void followsADirectoryThatIsSwappedForAnother() throws Exception {
    Path watched = Files.createDirectory(dir.resolve("plugins"));
    Path other = Files.createDirectory(dir.resolve("other"));
    Files.createFile(other.resolve("a"));
    AtomicReference<String[]> seen = new AtomicReference<>();
    runtime.watcher().watch(watched, () -> seen.set(watched.toFile().list()));

    Files.move(watched, dir.resolve("old"));
    Files.move(other, watched);
    eventually().untilAsserted(() -> assertThat(seen.get()).containsExactly("a"));
    Files.createFile(watched.resolve("b"));
    eventually().untilAsserted(() -> assertThat(seen.get()).containsOnly("a", "b"));
  }

  private void follows(DirectoryWatcher watcher) throws IOException {
    Path watched = dir.resolve("plugins");
    AtomicReference<List<String>> seen = new AtomicReference<>(List.of());
    watcher.watch(
        watched,
        () ->
            seen.set(List.of(Objects.requireNonNullElse(watched.toFile().list(), new String[0]))));

    Files.createFile(Files.createDirectories(watched).resolve("a"));
    eventually().until(() -> seen.get().equals(List.of("a")));
    Files.delete(watched.resolve("a"));
    Files.delete(watched);
    Files.createFile(Files.createDirectory(watched).resolve("b"));
    eventually().until(() -> seen.get().equals(List.of("b")));
    assertThat(watched).isNotEmptyDirectory();
  }
}
