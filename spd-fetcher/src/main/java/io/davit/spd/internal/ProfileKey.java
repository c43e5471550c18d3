package io.davit.spd.internal;

/** Which profile. */
public record ProfileKey(String namespace, String name) {

  @Override
  public String toString() {
    return namespace + "/" + name;
  }
}
