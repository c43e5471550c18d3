package io.davit.core.internal.discovery;

import io.davit.core.internal.text.Errors;
import io.davit.proto.registration.PluginInfo;
import java.nio.file.Path;
import java.util.LinkedHashSet;
import java.util.Set;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Warns once of each reason for refusing a plugin. It goes by the plugin and not by its socket,
 * since a refused plugin tries again on a new one. Confined to the loop.
 */
final class RefusalLog {
  private static final Logger log = LoggerFactory.getLogger(RefusalLog.class);

  private record Refusal(String plugin, String why) {}

  private final Set<Refusal> logged = new LinkedHashSet<>();

  void refused(PluginInfo info, Path socket, String why) {
    if (isNew(info, why)) {
      log.warn("refused the plugin {} at {}: {}", Errors.quote(info.getName()), socket, why);
    }
  }

  void passedOver(PluginInfo info, Path socket) {
    if (isNew(info, "")) {
      log.info(
          "leaving the plugin {} at {} to another host: this agent hosts no plugins of type {}",
          Errors.quote(info.getName()),
          socket,
          Errors.quote(info.getType()));
    }
  }

  private boolean isNew(PluginInfo info, String why) {
    if (logged.size() > Discovery.MAX_SOCKETS) {
      logged.remove(logged.iterator().next());
    }
    return logged.add(new Refusal(key(info), why));
  }

  void accepted(PluginInfo info) {
    if (!logged.isEmpty()) {
      String plugin = key(info);
      logged.removeIf(refusal -> refusal.plugin().equals(plugin));
    }
  }

  private static String key(PluginInfo info) {
    return Errors.quote(info.getType()) + Errors.quote(info.getName());
  }
}
