package io.davit.kube.internal;

import com.google.common.net.UrlEscapers;
import com.google.common.primitives.Ints;
import io.davit.core.internal.text.Errors;
import io.davit.core.internal.text.Names;
import io.davit.kube.internal.http.ApiException;
import io.davit.kube.internal.http.Resource;
import java.time.Duration;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;

/** One request: its URL, and the words for its failure. */
final class Call {
  private static final int MAX_RETRY_AFTER_SECONDS = 300;

  private final String verb;
  private final Resource resource;
  private final String namespace;
  private final Map<String, String> query = new TreeMap<>();
  private @Nullable String name;
  private String subresource = "";
  private @Nullable JsonNode body;
  private Encoding<?> encoding = JsonEncoding.INSTANCE;

  /** The verb is RBAC's word for the request. An empty namespace means the whole cluster. */
  Call(String verb, Resource resource, String namespace) {
    this.verb = verb;
    this.resource = resource;
    this.namespace = namespace;
  }

  Call name(String name) {
    this.name = name;
    return this;
  }

  Call subresource(String subresource) {
    this.subresource = "/" + subresource;
    return this;
  }

  /** Adds a parameter, unless its value is empty. */
  Call query(String key, String value) {
    if (!value.isEmpty()) {
      query.put(key, value);
    }
    return this;
  }

  Call body(JsonNode body) {
    this.body = body;
    return this;
  }

  @Nullable JsonNode body() {
    return body;
  }

  Call encoding(Encoding<?> encoding) {
    this.encoding = encoding;
    return this;
  }

  Encoding<?> encoding() {
    return encoding;
  }

  String method() {
    return switch (verb) {
      case "create" -> "POST";
      case "update" -> "PUT";
      case "patch" -> "PATCH";
      case "delete" -> "DELETE";
      default -> "GET";
    };
  }

  /**
   * The path and query, without a leading slash.
   *
   * @throws IllegalArgumentException if the name or namespace is not one that Kubernetes allows
   */
  String target() {
    StringBuilder url = new StringBuilder(resource.group().isEmpty() ? "api/" : "apis/");
    url.append(resource.apiVersion());
    if (!namespace.isEmpty()) {
      url.append("/namespaces/").append(Names.checkDnsLabel("namespace", namespace));
    }
    url.append('/').append(resource.plural());
    if (name != null) {
      url.append('/').append(Names.checkDnsSubdomain("name", name)).append(subresource);
    }
    if (!query.isEmpty()) {
      url.append(
          query.entrySet().stream()
              .map(
                  e ->
                      e.getKey() + "=" + UrlEscapers.urlFormParameterEscaper().escape(e.getValue()))
              .collect(Collectors.joining("&", "?", "")));
    }
    return url.toString();
  }

  /** The error for an answer that is not a success. */
  ApiException refused(int code, @Nullable String retryAfter, JsonNode status) {
    StringBuilder why = new StringBuilder().append(code);
    if (code == 403) {
      why.append(
          ", needs the RBAC permission \"%s\" on \"%s\" in API group \"%s\""
              .formatted(verb, resource.plural() + subresource, resource.group()));
    }
    String said = status.path("message").asString("");
    if (!said.isEmpty()) {
      why.append(": ").append(said);
    }
    Integer seconds = retryAfter == null ? null : Ints.tryParse(retryAfter.strip());
    Duration wait =
        seconds == null
            ? null
            : Duration.ofSeconds(Ints.constrainToRange(seconds, 0, MAX_RETRY_AFTER_SECONDS));
    return new ApiException(cannot(why.toString()), code, wait, status);
  }

  /** The error for a request that was not sent, or got no usable answer. */
  ApiException failed(int code, Throwable failure) {
    Throwable cause = Errors.unwrap(failure);
    if (cause instanceof ApiException api) {
      return api;
    }
    return new ApiException(cannot(Errors.describe(cause)), code, cause);
  }

  private String cannot(String why) {
    String object = name == null ? "" : " " + (namespace.isEmpty() ? name : namespace + "/" + name);
    return Errors.oneLine(
        "cannot " + verb + " " + resource.plural() + subresource + object + ": " + why);
  }
}
