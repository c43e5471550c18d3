package io.davit.skeleton.internal.service;

import com.google.protobuf.UnsafeByteOperations;
import io.davit.core.PodView;
import java.io.IOException;
import java.io.InputStream;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/**
 * The pods of the last few requests, shared by the plugins of an agent. A host sends every pod in
 * every call, so one that has not changed is recognised by its bytes, and neither kept nor decoded
 * again. Each pod has an array of its own: were they slices of one, a plugin that kept a pod from
 * each round would keep every request whole. Any thread.
 */
final class RecentPods {
  private static final int MAX_BYTES = 8 << 20;
  private static final int MAX_PODS = 2048;
  private static final int MAX_POD_BYTES = 256 << 10;
  private static final int REQUESTS_KEPT = 8;

  /** Enough for the name, the UID and the version, with which a pod begins. */
  private static final int KEY_BYTES = 256;

  private final Map<Long, Pod> byKey = new HashMap<>();
  private final CRC32C checksum = new CRC32C();
  private byte[] scratch = new byte[0];
  private long requests;
  private int keptBytes;

  /** A pod as it was sent. It is decoded on first use, so that damage fails the plugin's call. */
  static final class Pod {
    private final byte[] bytes;
    private volatile @Nullable PodView view;
    private long lastRequest;

    private Pod(byte[] bytes) {
      this.bytes = bytes;
    }

    byte[] bytes() {
      return bytes;
    }

    PodView view() {
      PodView known = view;
      if (known == null) {
        known = PodView.of(UnsafeByteOperations.unsafeWrap(bytes));
        view = known;
      }
      return known;
    }
  }

  synchronized void beginRequest() {
    if (++requests % REQUESTS_KEPT == 0) {
      byKey.values().removeIf(pod -> requests - pod.lastRequest > REQUESTS_KEPT);
      keptBytes = byKey.values().stream().mapToInt(pod -> pod.bytes.length).sum();
    }
  }

  /** The length is only the sender's word, so no large array is made on it. */
  synchronized Pod read(InputStream in, int length) throws IOException {
    if (length < 0 || length > MAX_POD_BYTES) {
      byte[] large = in.readNBytes(Math.max(0, length));
      checkWhole(large.length, length);
      return new Pod(large);
    }
    if (scratch.length < length) {
      scratch = new byte[2 * length];
    }
    checkWhole(in.readNBytes(scratch, 0, length), length);
    checksum.reset();
    checksum.update(scratch, 0, Math.min(length, KEY_BYTES));
    long key = ((long) length << 32) | checksum.getValue();
    Pod pod = byKey.get(key);
    if (pod == null || !Arrays.equals(pod.bytes, 0, length, scratch, 0, length)) {
      pod = new Pod(Arrays.copyOf(scratch, length));
      if (keptBytes + length <= MAX_BYTES
          && byKey.size() < MAX_PODS
          && byKey.put(key, pod) == null) {
        keptBytes += length;
      }
    }
    pod.lastRequest = requests;
    return pod;
  }

  private static void checkWhole(int read, int length) throws IOException {
    if (read != length) {
      throw new IOException("it ends within a pod");
    }
  }
}
