package io.davit.skeleton;

import io.davit.core.internal.text.IdLists;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.BitSet;
import java.util.StringJoiner;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** An immutable set of CPUs or NUMA nodes, written as Linux lists them: {@code 0-3,8}. */
public final class CpuSet {
  private final BitSet ids;

  private CpuSet(BitSet ids) {
    this.ids = ids;
  }

  /** The set of these IDs, each from 0 to 8191. */
  public static CpuSet of(int... ids) {
    BitSet bits = new BitSet();
    for (int id : ids) {
      bits.set(IdLists.checkId(id));
    }
    return new CpuSet(bits);
  }

  /**
   * Parses a list. White space around its parts is ignored, and blank text is the empty set.
   *
   * @throws IllegalArgumentException naming the part that is wrong
   */
  public static CpuSet parse(String text) {
    return new CpuSet(IdLists.parse(text));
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
