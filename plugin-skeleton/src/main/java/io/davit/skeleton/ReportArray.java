package io.davit.skeleton;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import java.lang.ref.SoftReference;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Writes one field's JSON array of immutable values. A long report mostly repeats the one before,
 * so the last long array is kept, and only the values that differ from it are written again.
 * Plugins that report the same field take turns in it, which costs time and changes no result.
 */
final class ReportArray<T> {
  private static final int MIN_KEPT_BYTES = 8 << 10;
  private static final Written NOTHING = new Written(new Object[0], new int[1], ByteString.EMPTY);

  /** Value i, and the comma or bracket after it, is from {@code starts[i]} to the next start. */
  @SuppressWarnings("ArrayRecordComponent")
  private record Written(Object[] values, int[] starts, ByteString json) {}

  private final BiConsumer<ReportJson, T> properties;
  private volatile SoftReference<@Nullable Written> last = new SoftReference<>(null);

  ReportArray(BiConsumer<ReportJson, T> properties) {
    this.properties = properties;
  }

  ByteString write(List<T> list) {
    Object[] values = list.toArray();
    if (values.length == 0) {
      return ByteString.copyFromUtf8("[]");
    }
    Written before = Objects.requireNonNullElse(last.get(), NOTHING);
    int[] starts = new int[values.length + 1];
    starts[0] = 1;
    List<ByteString> parts = new ArrayList<>();
    for (int at = 0; at < values.length; ) {
      int from = find(before.values, values, at);
      int end = at + 1;
      if (from >= 0) {
        int shift = from - at;
        int most = Math.min(values.length, before.values.length - shift);
        while (end < most && Objects.equals(values[end], before.values[end + shift])) {
          end++;
        }
        for (int i = at + 1; i <= end; i++) {
          starts[i] = starts[at] + before.starts[i + shift] - before.starts[from];
        }
        parts.add(before.json.substring(before.starts[from], before.starts[end + shift] - 1));
      } else {
        while (end < values.length && find(before.values, values, end) < 0) {
          end++;
        }
        parts.add(writeAnew(values, at, end, starts));
      }
      at = end;
    }
    ByteString json = join(parts, starts[values.length]);
    if (json.size() >= MIN_KEPT_BYTES) {
      last = new SoftReference<>(new Written(values, starts, json));
    }
    return json;
  }

  /** Looks at the same distance from either end, which also covers an insertion or a removal. */
  private static int find(Object[] old, Object[] values, int at) {
    if (at < old.length && Objects.equals(values[at], old[at])) {
      return at;
    }
    int moved = at + old.length - values.length;
    return moved != at && moved >= 0 && Objects.equals(values[at], old[moved]) ? moved : -1;
  }

  @SuppressWarnings("unchecked") // the values came from a List<T>
  private ByteString writeAnew(Object[] values, int from, int to, int[] starts) {
    return ReportJson.write(json -> {
      for (int i = from; i < to; i++) {
        T value = (T) values[i];
        json.object(() -> properties.accept(json, value));
        starts[i + 1] = starts[from] + json.length() + 1;
      }
    });
  }

  private static ByteString join(List<ByteString> parts, int size) {
    var json = ByteBuffer.allocate(size);
    for (ByteString part : parts) {
      part.copyTo(json.put((byte) (json.position() == 0 ? '[' : ',')));
    }
    return UnsafeByteOperations.unsafeWrap(json.put((byte) ']').array());
  }
}
