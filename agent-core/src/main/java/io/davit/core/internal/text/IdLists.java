package io.davit.core.internal.text;

import com.google.common.base.Ascii;
import com.google.common.base.Splitter;
import java.util.BitSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads CPUs or NUMA nodes as Linux lists them: {@code 0-3,8}. */
public final class IdLists {
  /** The most CPUs that Linux can be built for, less one. */
  private static final int MAX_ID = 8191;

  private static final Pattern RANGE = Pattern.compile("(\\d{1,9})(?:\\s*-\\s*(\\d{1,9}))?");

  private IdLists() {}

  /** Throws {@link IllegalArgumentException} naming the part that is wrong. */
  public static BitSet parse(String text) {
    BitSet bits = new BitSet();
    if (!text.isBlank()) {
      for (String part : Splitter.on(',').trimResults().split(text)) {
        Matcher range = RANGE.matcher(part);
        if (!range.matches()) {
          throw malformed(part, "is neither a number nor a range such as 0-3");
        }
        int first = Integer.parseInt(range.group(1));
        int last = range.group(2) == null ? first : Integer.parseInt(range.group(2));
        if (first > last) {
          throw malformed(part, "runs backwards");
        }
        bits.set(first, checkId(last) + 1);
      }
    }
    return bits;
  }

  public static int checkId(int id) {
    if (id < 0 || id > MAX_ID) {
      throw malformed(Integer.toString(id), "is outside 0-" + MAX_ID);
    }
    return id;
  }

  private static IllegalArgumentException malformed(String part, String why) {
    String shown = Ascii.truncate(part, 40, "...").replaceAll("\\p{Cntrl}", "?");
    return new IllegalArgumentException("malformed cpuset: \"" + shown + "\" " + why);
  }
}
