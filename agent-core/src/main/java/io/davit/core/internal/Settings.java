package io.davit.core.internal;

import io.davit.core.Scheduler;
import io.davit.core.internal.text.Errors;
import io.micrometer.core.instrument.MeterRegistry;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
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

  /** Fills the gaps in the HTTP settings from a process's variables. */
  public void fillFrom(Map<String, String> environment) {
    String port = environment.getOrDefault("DAVIT_HTTP_PORT", "").strip();
    if (httpPort < 0 && !port.isEmpty()) {
      if (!port.matches("[0-9]{1,5}") || Integer.parseInt(port) > 65535) {
        throw new IllegalArgumentException(
            "$DAVIT_HTTP_PORT " + Errors.quote(port) + " must be from 0 to 65535");
      }
      httpPort = Integer.parseInt(port);
    }
    String address = environment.getOrDefault("DAVIT_HTTP_ADDRESS", "").strip();
    if (httpAddress == null && !address.isEmpty()) {
      try {
        httpAddress = InetAddress.getByName(address);
      } catch (UnknownHostException e) {
        throw new IllegalArgumentException(
            "$DAVIT_HTTP_ADDRESS " + Errors.quote(address) + " must be an address, such as 0.0.0.0",
            e);
      }
    }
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
