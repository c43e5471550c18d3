package io.davit.spd;

/** Which profile. */
record ProfileKey(String namespace, String name) {
  /** Katalyst's metric tags. */
  String[] tags() {
    return new String[] {"spdNamespace", namespace, "spdName", name};
  }

  @Override
  public String toString() {
    return namespace + "/" + name;
  }
}
