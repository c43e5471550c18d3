package io.davit.spd.internal;

import io.davit.spd.ServiceProfileDescriptor;
import io.davit.spd.SpdLookup;
import org.jspecify.annotations.Nullable;

/** The hidden constructor of {@link SpdLookup}. */
public interface Lookups {
  SpdLookup of(
      SpdLookup.Status status,
      @Nullable ServiceProfileDescriptor profile,
      @Nullable String problem);

  default SpdLookup unavailable(String problem) {
    return of(SpdLookup.Status.UNAVAILABLE, null, problem);
  }
}
