package io.davit.skeleton;

import com.google.common.base.Ascii;
import com.google.common.base.Splitter;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.BitSet;
import java.util.StringJoiner;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** An immutable set of CPUs or NUMA nodes, written as Linux lists them: {@code 0-3,8}. */
public final class CpuSet {
  /** The most CPUs that Linux can be built for, less one. */
  private static final int MAX_ID = 8191;

  private static final Pattern RANGE = Pattern.compile("(\\d{1,9})(?:\\s*-\\s*(\\d{1,9}))?");

  private final BitSet ids;

  private CpuSet(BitSet ids) {
    this.ids = ids;
  }

  /** The set of these IDs, each from 0 to 8191. */
  public static CpuSet of(int... ids) {
    BitSet bits = new BitSet();
    for (int id : ids) {
      bits.set(checkId(id));
    }
    return new CpuSet(bits);
  }

  /**
   * Parses a list. White space around its parts is ignored, and blank text is the empty set.
   *
   * @throws IllegalArgumentException naming the part that is wrong
   */
  public static CpuSet parse(String text) {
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
    return new CpuSet(bits);
  }

  /** Parses a file such as {@code /sys/devices/system/cpu/online}. */
  public static CpuSet read(Path file) throws IOException {
    try {
      return parse(Files.readString(file));
    } catch (IllegalArgumentException e) {
      throw new IOException(file + ": " + e.getMessage(), e);
    }
  }

  public int size() {
    return ids.cardinality();
  }

  public boolean isEmpty() {
    return ids.isEmpty();
  }

  /** The IDs in ascending order. */
  public IntStream stream() {
    return ids.stream();
  }

  public CpuSet union(CpuSet other) {
    BitSet result = (BitSet) ids.clone();
    result.or(other.ids);
    return new CpuSet(result);
  }

  public CpuSet intersection(CpuSet other) {
    return minus(minus(other));
  }

  public CpuSet minus(CpuSet other) {
    BitSet result = (BitSet) ids.clone();
    result.andNot(other.ids);
    return new CpuSet(result);
  }

  private static int checkId(int id) {
    if (id < 0 || id > MAX_ID) {
      throw malformed(Integer.toString(id), "is outside 0-" + MAX_ID);
    }
    return id;
  }

  private static IllegalArgumentException malformed(String part, String why) {
    String shown = Ascii.truncate(part, 40, "...").replaceAll("\\p{Cntrl}", "?");
    return new IllegalArgumentException("malformed cpuset: \"" + shown + "\" " + why);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof CpuSet set && ids.equals(set.ids);
  }

  @Override
  public int hashCode() {
    return ids.hashCode();
  }

  /** The list as the kernel prints it, which {@link #parse} reads back. */
  @Override
  public String toString() {
    StringJoiner list = new StringJoiner(",");
    for (int first = ids.nextSetBit(0); first >= 0; ) {
      int last = ids.nextClearBit(first) - 1;
      list.add(first == last ? Integer.toString(first) : first + "-" + last);
      first = ids.nextSetBit(last + 1);
    }
    return list.toString();
  }
}
