package io.davit.resource;

/**
 * A placement that a resource could take.
 *
 * @param mask bit <i>i</i> stands for the machine's <i>i</i>th NUMA node; 0 means anywhere
 */
record Hint(int mask, boolean preferred) {
  static final Hint NO_PREFERENCE = new Hint(0, true);

  int width() {
    return Integer.bitCount(mask);
  }
}
