package io.davit.deviceplugin.internal.host;

import static com.google.common.base.Preconditions.checkArgument;

import io.davit.core.internal.text.Errors;
import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.LinkOption;
import java.nio.file.NoSuchFileException;
import java.nio.file.NotDirectoryException;
import java.nio.file.Path;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;

/** An absolute path with a shell's wildcards in any of its parts. */
public record Glob(Path pattern) {
  private static final Pattern WILDCARD = Pattern.compile("[*?\\[{\\\\]");

  public static Glob parse(String text) {
    String quoted = Errors.quote(text);
    checkArgument(!text.contains("**"), "path %s has **; use one * for each directory", quoted);
    try {
      // Go and the shells also negate a class with ^.
      Path pattern = Path.of(text.strip().replace("[^", "[!")).normalize();
      checkArgument(pattern.isAbsolute(), "path %s must be absolute", quoted);
      pattern.forEach(part -> pattern.getFileSystem().getPathMatcher("glob:" + part));
      return new Glob(pattern);
    } catch (PatternSyntaxException e) {
      throw new IllegalArgumentException("path " + quoted + ": " + e.getDescription(), e);
    } catch (InvalidPathException e) {
      throw new IllegalArgumentException(
          "path " + quoted + " cannot be a file's name in this locale; set LANG=C.UTF-8", e);
    }
  }

  public boolean isLiteral() {
    return !WILDCARD.matcher(pattern.toString()).find();
  }

  /** Adds the files that match, and the directories in which a change would alter that. */
  void expand(Set<Path> matches, Set<Path> watched) throws IOException {
    expand(Path.of("/"), 0, matches, watched);
  }

  private void expand(Path at, int depth, Set<Path> matches, Set<Path> watched) throws IOException {
    if (depth == pattern.getNameCount()) {
      matches.add(at);
      return;
    }
    String part = pattern.getName(depth).toString();
    if (!WILDCARD.matcher(part).find()) {
      Path next = at.resolve(part);
      boolean present = Files.exists(next, LinkOption.NOFOLLOW_LINKS);
      if (Files.isDirectory(at) && (!present || depth + 1 == pattern.getNameCount())) {
        watched.add(at);
      }
      if (present) {
        expand(next, depth + 1, matches, watched);
      }
      return;
    }
    try (DirectoryStream<Path> entries = Files.newDirectoryStream(at, part)) {
      watched.add(at);
      for (Path entry : entries) {
        expand(entry, depth + 1, matches, watched);
      }
    } catch (NoSuchFileException | NotDirectoryException _) {
      // A wildcard further up also matches files, and what has just been unplugged.
    }
  }
}
