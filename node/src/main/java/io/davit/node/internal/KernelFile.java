package io.davit.node.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.CharMatcher;
import com.google.common.base.Splitter;
import io.davit.core.internal.text.Errors;
import io.davit.core.internal.text.IdLists;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.stream.Stream;

/** The text of a file in sysfs, procfs or a cgroup. Each error names the file. */
record KernelFile(File file, String text) {
  private static final Splitter WORDS = Splitter.on(CharMatcher.whitespace()).omitEmptyStrings();

  /** Empty if there is no such file. */
  static Optional<KernelFile> find(File file) throws IOException {
    try (InputStream in = new FileInputStream(file)) {
      // Not readAllBytes, which first asks for a size that these files do not have.
      return Optional.of(
          new KernelFile(file, new String(in.readNBytes(Integer.MAX_VALUE), UTF_8).strip()));
    } catch (IOException e) {
      // A file that is removed while it is open fails with ENODEV.
      if (!file.exists()) {
        return Optional.empty();
      }
      throw e instanceof FileNotFoundException
          ? e
          : new IOException("cannot read " + file + ": " + Errors.describe(e), e);
    }
  }

  static Optional<KernelFile> find(Path dir, String name) throws IOException {
    return find(dir.resolve(name).toFile());
  }

  static KernelFile read(Path dir, String name) throws IOException {
    return find(dir, name).orElseThrow(() -> new NoSuchFileException(dir + "/" + name));
  }

  /** A file that holds one number. */
  static OptionalLong findNumber(File file) throws IOException {
    Optional<KernelFile> found = find(file);
    return found.isEmpty() ? OptionalLong.empty() : OptionalLong.of(found.get().number());
  }

  /** The entries of a directory by name; none if it is absent. */
  static List<Path> list(Path dir) throws IOException {
    try (Stream<Path> entries = Files.list(dir)) {
      return entries.sorted().toList();
    } catch (NoSuchFileException absent) {
      return List.of();
    }
  }

  static List<String> words(String text) {
    return WORDS.splitToList(text);
  }

  long number() throws IOException {
    return number(text);
  }

  /** Parses a part of this file. */
  long number(String word) throws IOException {
    try {
      return Long.parseLong(word);
    } catch (NumberFormatException e) {
      throw malformed(Errors.quote(word) + " is not a whole number");
    }
  }

  /** A list such as {@code 0-3,8}. */
  List<Integer> ids() throws IOException {
    try {
      return IdLists.parse(text).stream().boxed().toList();
    } catch (IllegalArgumentException e) {
      throw malformed(Errors.describe(e));
    }
  }

  /** The IDs of this list that are also in an ascending one. */
  List<Integer> idsAmong(List<Integer> ascending) throws IOException {
    return ids().stream().filter(id -> Collections.binarySearch(ascending, id) >= 0).toList();
  }

  /** The number after a word, as in {@code usage_usec 12} or {@code Node 0 MemTotal: 12 kB}. */
  OptionalLong after(String key) throws IOException {
    for (int at = text.indexOf(key); at >= 0; at = text.indexOf(key, at + 1)) {
      int start = at + key.length();
      if (isBreak(at - 1) && isBreak(start)) {
        while (start < text.length() && text.charAt(start) == ' ') {
          start++;
        }
        int end = start;
        while (!isBreak(end)) {
          end++;
        }
        return OptionalLong.of(number(text.substring(start, end)));
      }
    }
    return OptionalLong.empty();
  }

  /** As {@link #after}, for a value that every kernel has. */
  long required(String key) throws IOException {
    return after(key).orElseThrow(() -> malformed("it has no " + key));
  }

  IOException malformed(String why) {
    return new IOException(file + " is malformed: " + why);
  }

  private boolean isBreak(int index) {
    return index < 0 || index >= text.length() || text.charAt(index) <= ' ';
  }
}
