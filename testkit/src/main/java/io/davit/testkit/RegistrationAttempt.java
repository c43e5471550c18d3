package io.davit.testkit;

import java.nio.file.Path;

/**
 * One attempt to register a plugin with a {@link FakeKubelet}, by either route.
 *
 * @param name the resource or driver; empty if the plugin never said
 * @param socket the socket in the plugin registry, or the endpoint given to {@code Register}
 * @param error why the attempt failed; empty if it succeeded
 */
public record RegistrationAttempt(String name, Path socket, String error) {
  public boolean succeeded() {
    return error.isEmpty();
  }
}
