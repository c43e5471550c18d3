package io.davit.eviction;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.security.MessageDigest;
import java.util.Base64;
import java.util.Map;
import java.util.Optional;

/**
 * Decides which plugins may register, by their tokens. It is asked at each registration over a
 * socket, on worker threads, and may block for 10 s. A throw counts as an invalid token.
 */
@FunctionalInterface
public interface TokenCheck {
  /** The user whom the token proves the plugin to be, or empty if it is not valid. */
  Optional<String> authenticate(String token) throws Exception;

  /** Whether the user has Katalyst's {@code eviction_plugin} permission. By default all have. */
  default boolean mayEvict(String user) throws Exception {
    return true;
  }

  /** Accepts Katalyst's {@code Basic} tokens: the word, a space, and user:password in base64. */
  static TokenCheck basic(Map<String, String> passwordsByUser) {
    Map<String, String> passwords = Map.copyOf(passwordsByUser);
    return token ->
        passwords.keySet().stream()
            .filter(user -> {
              byte[] secret = (user + ":" + passwords.get(user)).getBytes(UTF_8);
              String expected = "Basic " + Base64.getEncoder().encodeToString(secret);
              return MessageDigest.isEqual(token.strip().getBytes(UTF_8), expected.getBytes(UTF_8));
            })
            .findAny();
  }
}
