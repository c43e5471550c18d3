package io.davit.core;

import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * One registration of a plugin, as the plugin or its host sees it.
 *
 * @param type the protocol's word, such as {@code DevicePlugin}; empty if the socket has not said
 * @param name the registered name; empty if the socket has not said
 * @param socket absent for a plugin that runs in its host's process or has no socket now
 * @param registered whether the host has accepted the plugin and still has it
 * @param problems why it is not registered, or what is wrong although it is
 */
public record PluginStatus(
    String type, String name, Optional<Path> socket, boolean registered, List<String> problems) {
  /** Copies the list. */
  public PluginStatus {
    problems = List.copyOf(problems);
  }

  /** This status with further problems. */
  public PluginStatus withProblems(List<String> more) {
    return new PluginStatus(
        type, name, socket, registered, Stream.concat(problems.stream(), more.stream()).toList());
  }
}
