package io.davit.core;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.zip.CRC32C;

/** The layout of a checkpoint on disk, as docs/checkpoints.md describes it. */
@SuppressWarnings("ArrayRecordComponent") // Never compared, and never leaves the package.
record CheckpointFile(int version, String bootId, String name, byte[] payload) {
  static final int MAX_BYTES = 16 << 20;

  private static final byte[] MAGIC = "DAVITCKP".getBytes(US_ASCII);
  private static final int CONTAINER_VERSION = 1;

  /** The bytes are not what any version of the store wrote. */
  static final class DamagedException extends Exception {
    private static final long serialVersionUID = 1;

    DamagedException(String reason) {
      super(reason);
    }
  }

  byte[] encode() throws IOException {
    byte[][] fields = {bootId.getBytes(UTF_8), name.getBytes(UTF_8), payload};
    long size = MAGIC.length + 3L * Integer.BYTES;
    for (byte[] field : fields) {
      size += Integer.BYTES + (long) field.length;
    }
    if (size > MAX_BYTES) {
      throw new IOException("it takes " + size + " bytes, and the limit is " + MAX_BYTES);
    }
    ByteBuffer out = ByteBuffer.allocate((int) size);
    out.put(MAGIC).putInt(CONTAINER_VERSION).putInt(version);
    for (byte[] field : fields) {
      out.putInt(field.length).put(field);
    }
    byte[] bytes = out.array();
    out.putInt(checksum(bytes));
    return bytes;
  }

  static CheckpointFile decode(Path source, byte[] bytes)
      throws DamagedException, CheckpointTooNewException {
    if (bytes.length < MAGIC.length + 2 * Integer.BYTES
        || bytes.length > MAX_BYTES
        || !Arrays.equals(bytes, 0, MAGIC.length, MAGIC, 0, MAGIC.length)) {
      throw new DamagedException("it is not a checkpoint file");
    }
    ByteBuffer in = ByteBuffer.wrap(bytes);
    int end = bytes.length - Integer.BYTES;
    // The checksum comes first, or a flipped bit in a version would pass for a newer format.
    if (in.getInt(end) != checksum(bytes)) {
      throw new DamagedException("its checksum does not match");
    }
    in.position(MAGIC.length).limit(end);
    int container = in.getInt();
    if (container > CONTAINER_VERSION) {
      throw tooNew(source, "container", container, CONTAINER_VERSION);
    }
    return new CheckpointFile(
        number(in), new String(field(in), UTF_8), new String(field(in), UTF_8), field(in));
  }

  static CheckpointTooNewException tooNew(Path source, String kind, int found, int known) {
    return new CheckpointTooNewException(
        "checkpoint %s has %s version %d, and this program knows up to %d; run the newer program, or delete the file"
            .formatted(source, kind, found, known));
  }

  private static int number(ByteBuffer in) throws DamagedException {
    if (in.remaining() < Integer.BYTES) {
      throw new DamagedException("it ends early");
    }
    return in.getInt();
  }

  private static byte[] field(ByteBuffer in) throws DamagedException {
    int length = number(in);
    if (length < 0 || length > in.remaining()) {
      throw new DamagedException("it ends early");
    }
    byte[] field = new byte[length];
    in.get(field);
    return field;
  }

  private static int checksum(byte[] file) {
    CRC32C crc = new CRC32C();
    crc.update(file, 0, file.length - Integer.BYTES);
    return (int) crc.getValue();
  }
}
