package io.davit.spd.internal;

import io.davit.core.internal.text.Errors;
import io.davit.spd.CustomNodeConfig;
import io.davit.spd.ServiceProfileDescriptor;
import io.davit.spd.SpdListener;
import java.time.Duration;
import java.util.List;
import java.util.function.Function;
import tools.jackson.databind.node.ObjectNode;

/** What the builder was told, and the public types' hidden constructors. */
public record SpdSettings(
    Duration cacheTtl,
    Duration lookupTimeout,
    Duration unusedTimeout,
    int requestsPerSecond,
    List<SpdListener> listeners,
    Function<ObjectNode, ServiceProfileDescriptor> profiles,
    Function<ObjectNode, CustomNodeConfig> configs) {

  public String timedOut(ProfileKey key) {
    return "cannot get profile " + key + ": no answer within " + Errors.describe(lookupTimeout);
  }
}
