package io.davit.skeleton;

/** The versions of the CDI specification that added something we can write, oldest first. */
enum CdiVersion {
  V0_3("0.3.0"),
  V0_4("0.4.0"),
  V0_5("0.5.0"),
  V0_6("0.6.0"),
  V0_7("0.7.0"),
  V1_1("1.1.0");

  final String text;

  CdiVersion(String text) {
    this.text = text;
  }

  CdiVersion max(CdiVersion other) {
    return compareTo(other) >= 0 ? this : other;
  }
}
