package io.davit.e2e.bench;

/** The language of the program under test. */
enum Side {
  JAVA(3000, 700),
  GO(300, 200);

  private final long warmUpMillis;
  private final long resizeMillis;

  Side(long warmUpMillis, long resizeMillis) {
    this.resizeMillis = resizeMillis;
    this.warmUpMillis = warmUpMillis;
  }

  /** How long a new process works before it counts as warm. Go has nothing to compile. */
  long warmUpMillis() {
    return warmUpMillis;
  }

  /** How long a warm process works at a new size before it is measured. */
  long resizeMillis() {
    return resizeMillis;
  }
}
