package io.davit.testkit;

import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Objects;

/** Writes the files of a {@link FakeMachine}, so that a reader never sees half of one. */
record KernelTree(Path root) {
  private interface Step {
    void run() throws IOException;
  }

  void write(String name, Object content) {
    Path file = root.resolve(name);
    unchecked(() -> {
      Files.createDirectories(file.getParent());
      Path draft = Files.writeString(Files.createTempFile(root, ".draft", ""), content + "\n");
      Files.move(draft, file, StandardCopyOption.ATOMIC_MOVE);
    });
  }

  /** Makes a relative link, as sysfs does. */
  void link(String name, String target) {
    Path link = root.resolve(name);
    Path dir = Objects.requireNonNull(link.getParent());
    delete(name);
    unchecked(() -> {
      Files.createDirectories(dir);
      Files.createSymbolicLink(link, dir.relativize(root.resolve(target)));
    });
  }

  /** A directory goes at once, with all that is in it. */
  void delete(String name) {
    Path path = root.resolve(name);
    if (Files.exists(path, LinkOption.NOFOLLOW_LINKS)) {
      unchecked(() -> {
        Path bin = Files.createTempDirectory(root, ".bin");
        Files.move(path, bin.resolve("gone"));
        MoreFiles.deleteRecursively(bin, RecursiveDeleteOption.ALLOW_INSECURE);
      });
    }
  }

  private static void unchecked(Step step) {
    try {
      step.run();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
