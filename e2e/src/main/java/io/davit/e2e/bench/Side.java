package io.davit.e2e.bench;

/** The language of the program under test. */
enum Side {
  JAVA(3000),
  GO(300);

  private final long warmUpMillis;

  Side(long warmUpMillis) {
    this.warmUpMillis = warmUpMillis;
  }

  /** How long a new process works before it counts as warm. Go has nothing to compile. */
  long warmUpMillis() {
    return warmUpMillis;
  }
}
