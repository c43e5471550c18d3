package io.davit.e2e;

import java.time.Instant;
import java.util.Set;
import tools.jackson.databind.JsonNode;

/**
 * One request to the API server. Tests and their programs are the user {@code admin} unless given
 * an account, which is the user {@code system:serviceaccount:default:NAME}.
 *
 * @param resource the plural, followed by any subresource, as in {@code pods/eviction}
 */
record AuditEvent(
    String user,
    String userAgent,
    String verb,
    String resource,
    String name,
    String uri,
    int code,
    Instant received) {
  private static final Set<String> READS = Set.of("get", "list", "watch");

  static AuditEvent of(JsonNode event) {
    String subresource = event.at("/objectRef/subresource").asString("");
    return new AuditEvent(
        event.at("/user/username").asString(""),
        event.path("userAgent").asString(""),
        event.path("verb").asString(),
        event.at("/objectRef/resource").asString("")
            + (subresource.isEmpty() ? "" : "/" + subresource),
        event.at("/objectRef/name").asString(""),
        event.path("requestURI").asString(),
        event.at("/responseStatus/code").asInt(0),
        Instant.parse(event.path("requestReceivedTimestamp").asString()));
  }

  boolean isWrite() {
    return !READS.contains(verb);
  }

  boolean isByAccount(String account) {
    return user.equals("system:serviceaccount:default:" + account);
  }
}
