package io.davit.spd;

import io.davit.core.internal.text.Errors;
import java.time.Duration;
import java.util.List;

/** What the builder was told. */
record SpdSettings(
    Duration cacheTtl,
    Duration lookupTimeout,
    Duration unusedTimeout,
    int requestsPerSecond,
    List<SpdListener> listeners) {

  String timedOut(ProfileKey key) {
    return "cannot get profile " + key + ": no answer within " + Errors.describe(lookupTimeout);
  }
}
