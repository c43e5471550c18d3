package io.davit.kube.internal.http;

import com.google.common.net.UrlEscapers;
import com.google.common.primitives.Ints;
import io.davit.core.internal.text.Errors;
import io.davit.core.internal.text.Names;
import java.time.Duration;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;

/** One request: its URL, and the words for its failure. */
public final class Call {
  private static final int MAX_RETRY_AFTER_SECONDS = 300;
  private static final Pattern NOT_AUTHORIZED = Pattern.compile("\" cannot \\w+ resource \"");

  private final String verb;
  private final Resource resource;
  private final String namespace;
  private final Map<String, String> query = new TreeMap<>();
  private @Nullable String name;
  private String subresource = "";
  private @Nullable JsonNode body;
  private Encoding<?> encoding = JsonEncoding.INSTANCE;

  /** The verb is RBAC's word for the request. An empty namespace means the whole cluster. */
  public Call(String verb, Resource resource, String namespace) {
    this.verb = verb;
    this.resource = resource;
    this.namespace = namespace;
  }

  public Call name(String name) {
    this.name = name;
    return this;
  }

  public Call subresource(String subresource) {
    this.subresource = "/" + subresource;
    return this;
  }

  /** Adds a parameter, unless its value is empty. */
  public Call query(String key, String value) {
    if (!value.isEmpty()) {
      query.put(key, value);
    }
    return this;
  }

  public Call body(JsonNode body) {
    this.body = body;
    return this;
  }

  @Nullable JsonNode body() {
    return body;
  }

  public Call encoding(Encoding<?> encoding) {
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
              .map(e ->
                  e.getKey() + "=" + UrlEscapers.urlFormParameterEscaper().escape(e.getValue()))
              .collect(Collectors.joining("&", "?", "")));
    }
    return url.toString();
  }

  /** The error for an answer that is not a success. */
  public ApiException refused(int code, @Nullable String retryAfter, JsonNode status) {
    StringBuilder why = new StringBuilder().append(code);
    String said = status.path("message").asString("");
    // Admission, quotas and a namespace that is being deleted answer 403 too.
    if (code == 403 && NOT_AUTHORIZED.matcher(said).find()) {
      why.append(
          ", needs the RBAC permission \"%s\" on \"%s\" in API group \"%s\""
              .formatted(verb, resource.plural() + subresource, resource.group()));
    }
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
  public ApiException failed(int code, Throwable failure) {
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
