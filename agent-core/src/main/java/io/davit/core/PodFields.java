package io.davit.core;

import com.google.protobuf.ByteString;
import com.google.protobuf.CodedInputStream;
import com.google.protobuf.WireFormat;
import java.io.IOException;
import java.time.DateTimeException;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * One protobuf message within a pod, read by field number. Each read walks this level alone,
 * stepping over the other fields by their lengths, and nested messages share the pod's bytes.
 *
 * <p>Protobuf's rules hold: the last scalar wins, and repeats of a message merge.
 */
final class PodFields {
  private static final int MAP_KEY = 1;
  private static final int MAP_VALUE = 2;

  private final ByteString bytes;

  PodFields(ByteString bytes) {
    this.bytes = bytes;
  }

  String string(int field) {
    return last(field).toStringUtf8();
  }

  OptionalLong number(int field) {
    try {
      OptionalLong value = OptionalLong.empty();
      for (CodedInputStream in = open(); seek(in, field, WireFormat.WIRETYPE_VARINT); ) {
        value = OptionalLong.of(in.readInt64());
      }
      return value;
    } catch (IOException e) {
      throw new MalformedPodException(e);
    }
  }

  boolean flag(int field) {
    return number(field).orElse(0) != 0;
  }

  boolean has(int field) {
    return next(open(), field) != null;
  }

  /** An absent message reads as an empty one. */
  PodFields message(int field) {
    CodedInputStream in = open();
    ByteString merged = ByteString.EMPTY;
    for (ByteString part = next(in, field); part != null; part = next(in, field)) {
      merged = merged.concat(part);
    }
    return new PodFields(merged);
  }

  <T> List<T> list(int field, Function<PodFields, T> decode) {
    CodedInputStream in = open();
    List<T> items = new ArrayList<>();
    for (ByteString item = next(in, field); item != null; item = next(in, field)) {
      items.add(decode.apply(new PodFields(item)));
    }
    return Collections.unmodifiableList(items);
  }

  /** Go writes an unset time as an empty message. */
  Optional<Instant> time(int field) {
    PodFields time = message(field);
    if (time.bytes.isEmpty()) {
      return Optional.empty();
    }
    try {
      return Optional.of(Instant.ofEpochSecond(time.number(1).orElse(0), time.number(2).orElse(0)));
    } catch (DateTimeException | ArithmeticException e) {
      throw new MalformedPodException(e);
    }
  }

  Map<String, String> strings(int field) {
    return map(field, entry -> entry.string(MAP_VALUE));
  }

  Map<String, Quantity> quantities(int field) {
    return map(field, entry -> quantity(entry.message(MAP_VALUE).string(1)));
  }

  /** Looks up one key of a string map, comparing bytes so that no other entry becomes text. */
  Optional<String> lookup(int field, String key) {
    ByteString wanted = ByteString.copyFromUtf8(key);
    CodedInputStream in = open();
    String value = null;
    for (ByteString item = next(in, field); item != null; item = next(in, field)) {
      PodFields entry = new PodFields(item);
      if (entry.last(MAP_KEY).equals(wanted)) {
        value = entry.string(MAP_VALUE);
      }
    }
    return Optional.ofNullable(value);
  }

  private <V> Map<String, V> map(int field, Function<PodFields, V> value) {
    Map<String, V> map = new LinkedHashMap<>();
    for (PodFields entry : list(field, Function.identity())) {
      map.put(entry.string(MAP_KEY), value.apply(entry));
    }
    return Collections.unmodifiableMap(map);
  }

  private static Quantity quantity(String text) {
    try {
      return Quantity.parse(text);
    } catch (IllegalArgumentException e) {
      throw new MalformedPodException(e);
    }
  }

  private ByteString last(int field) {
    CodedInputStream in = open();
    ByteString last = ByteString.EMPTY;
    for (ByteString value = next(in, field); value != null; value = next(in, field)) {
      last = value;
    }
    return last;
  }

  private CodedInputStream open() {
    CodedInputStream in = bytes.newCodedInput();
    in.enableAliasing(true);
    return in;
  }

  private static @Nullable ByteString next(CodedInputStream in, int field) {
    try {
      return seek(in, field, WireFormat.WIRETYPE_LENGTH_DELIMITED) ? in.readBytes() : null;
    } catch (IOException e) {
      throw new MalformedPodException(e);
    }
  }

  /** Moves to the value of the field's next occurrence, if there is one. */
  private static boolean seek(CodedInputStream in, int field, int wireType) throws IOException {
    for (int tag = in.readTag(); tag != 0; tag = in.readTag()) {
      int found = WireFormat.getTagWireType(tag);
      boolean wanted = WireFormat.getTagFieldNumber(tag) == field;
      if (wanted && found == wireType) {
        return true;
      }
      if (wanted || !in.skipField(tag)) {
        throw new IOException(
            "field " + WireFormat.getTagFieldNumber(tag) + " has wire type " + found);
      }
    }
    return false;
  }
}
