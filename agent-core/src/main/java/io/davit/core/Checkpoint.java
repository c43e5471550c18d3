package io.davit.core;

/** What a {@link CheckpointStore} holds under one name. */
public final class Checkpoint {
  private final int version;
  private final byte[] payload;
  private final boolean sameBoot;

  Checkpoint(int version, byte[] payload, boolean sameBoot) {
    this.version = version;
    this.payload = payload;
    this.sameBoot = sameBoot;
  }

  /** The format version that the writer gave, which may be older than the reader's. */
  public int version() {
    return version;
  }

  /** A copy of the bytes that were written. */
  public byte[] payload() {
    return payload.clone();
  }

  /** True if this was written since the machine last booted; false after a reboot. */
  public boolean sameBoot() {
    return sameBoot;
  }
}
