package io.davit.core.internal;

import io.davit.core.Scheduler;
import io.micrometer.core.instrument.MeterRegistry;
import java.net.InetAddress;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What a component's builder was told. Null or empty means "inherit, or use the default". */
public final class Settings {
  public final List<Path> pluginDirs = new ArrayList<>();
  public @Nullable Path stateDir;
  public @Nullable String nodeName;
  public @Nullable MeterRegistry meterRegistry;
  public @Nullable Scheduler scheduler;
  public int httpPort = -1;
  public @Nullable InetAddress httpAddress;

  public Settings copy() {
    return over(new Settings());
  }

  /** These settings, with the gaps filled from an agent's. */
  Settings over(Settings agent) {
    Settings merged = new Settings();
    merged.pluginDirs.addAll(pluginDirs.isEmpty() ? agent.pluginDirs : pluginDirs);
    merged.stateDir = stateDir != null ? stateDir : agent.stateDir;
    merged.nodeName = nodeName != null ? nodeName : agent.nodeName;
    merged.meterRegistry = meterRegistry != null ? meterRegistry : agent.meterRegistry;
    merged.scheduler = scheduler != null ? scheduler : agent.scheduler;
    merged.httpPort = httpPort;
    merged.httpAddress = httpAddress;
    return merged;
  }
}
