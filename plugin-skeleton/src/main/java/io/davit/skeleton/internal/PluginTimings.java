package io.davit.skeleton.internal;

import io.davit.core.internal.text.Checks;
import java.time.Duration;

/** The two periods that every kind of plugin can set, under the same builder words. */
public record PluginTimings(Duration callTimeout, Duration pollInterval) {
  /** The time-out leaves room to answer within the 10 s that Katalyst's hosts allow. */
  public static final PluginTimings DEFAULT =
      new PluginTimings(Duration.ofSeconds(8), Duration.ofSeconds(5));

  public PluginTimings withCallTimeout(Duration timeout) {
    return new PluginTimings(Checks.positive("callTimeout", timeout), pollInterval);
  }

  public PluginTimings withPollInterval(Duration interval) {
    return new PluginTimings(callTimeout, Checks.positive("pollInterval", interval));
  }
}
