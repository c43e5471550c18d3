package io.davit.skeleton.internal;

import static com.google.common.base.Preconditions.checkArgument;

import com.google.common.base.CharMatcher;
import com.google.common.base.Utf8;
import java.nio.file.Path;

/** Paths as the kubelet and the runtime must be told them. */
public final class PathText {
  private PathText() {}

  /**
   * An absolute path's name, whatever the locale. With none set, as in most containers, {@code
   * toString()} garbles what is not ASCII, while a URI has the file system's own bytes.
   *
   * @throws IllegalArgumentException if the name is not UTF-8, which the protocols cannot carry
   */
  public static String of(Path path) {
    String text = path.toString();
    if (Utf8.encodedLength(text) == text.length()) {
      return text;
    }
    text = CharMatcher.is('/').trimTrailingFrom(path.toUri().getPath());
    checkArgument(text.indexOf('\uFFFD') < 0, "the name of %s is not UTF-8", path.toUri());
    return text;
  }
}
