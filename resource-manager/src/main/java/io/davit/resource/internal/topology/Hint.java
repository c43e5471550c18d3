package io.davit.resource.internal.topology;

/**
 * A placement that a resource could take.
 *
 * @param mask bit <i>i</i> stands for the machine's <i>i</i>th NUMA node; 0 means anywhere
 */
public record Hint(long mask, boolean preferred) {
  public static final Hint NO_PREFERENCE = new Hint(0, true);

  int width() {
    return Long.bitCount(mask);
  }
}
