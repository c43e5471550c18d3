package io.davit.eviction.internal;

import io.davit.core.internal.text.Errors;
import java.util.List;

/** The plugins whose answers are only logged, in Katalyst's notation: name, -name or *. */
public record DryRunPlugins(List<String> entries) {
  public DryRunPlugins {
    entries = entries.stream().map(String::strip).toList();
    for (String entry : entries) {
      // A list given as one entry would match nothing, and the plugins in it would really evict.
      if (entry.isEmpty() || entry.contains(",") || (entry.contains("*") && !entry.equals("*"))) {
        throw new IllegalArgumentException(
            "dryRunPlugins entry " + Errors.quote(entry) + " must be one name, -name or *");
      }
    }
  }

  /** The first entry that names the plugin decides; failing that, a star does. */
  public boolean includes(String plugin) {
    for (String entry : entries) {
      if (entry.equals(plugin) || entry.equals("-" + plugin)) {
        return entry.equals(plugin);
      }
    }
    return entries.contains("*");
  }
}
