package io.davit.kube.internal.client;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Strings;
import com.google.protobuf.ByteString;
import io.davit.core.internal.text.Errors;
import io.fabric8.kubernetes.client.Config;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.snakeyaml.engine.v2.api.Load;
import org.snakeyaml.engine.v2.api.LoadSettings;
import tools.jackson.databind.json.JsonMapper;

/**
 * What some kubeconfig files say of one context. Fabric8's own reader runs credential helpers
 * through a shell, fails on a file of comments, ignores {@code tokenFile}, and loads its whole
 * model to get there.
 *
 * @param name empty if no file has a current context
 */
record Kubeconfig(String name, Section context, Section cluster, Section user) {
  /** A part of a file. Whatever is absent reads as empty. */
  record Section(Path file, @Nullable Object value) {
    Section get(String key) {
      return new Section(file, value instanceof Map<?, ?> map ? map.get(key) : null);
    }

    List<Section> list(String key) {
      return get(key).value instanceof List<?> items
          ? items.stream().map(item -> new Section(file, item)).toList()
          : List.of();
    }

    String text() {
      return value == null ? "" : value.toString();
    }

    String text(String key) {
      return get(key).text();
    }

    /** Null for an absent one, as fabric8 wants it. */
    @Nullable String setting(String key) {
      return Strings.emptyToNull(text(key));
    }

    /** Base64, which may have been wrapped. */
    @Nullable String data(String key) {
      return Strings.emptyToNull(text(key).replaceAll("\\s", ""));
    }

    /** Paths count from the file that names them. */
    @Nullable String path(String key) {
      return text(key).isEmpty() ? null : file.resolveSibling(text(key)).toString();
    }
  }

  /**
   * Reads the files' contents, of which the first to define a thing wins.
   *
   * @param wanted a context's name, or empty for the current one
   */
  static Kubeconfig of(Map<Path, ByteString> contents, String wanted) {
    List<Section> files = new ArrayList<>();
    contents.forEach((file, bytes) -> files.add(new Section(file, parse(file, bytes))));
    String name = wanted;
    for (Section file : files) {
      name = name.isEmpty() ? file.text("current-context") : name;
    }
    Section context = named(files, "context", name);
    return new Kubeconfig(
        name,
        context,
        named(files, "cluster", context.text("cluster")),
        named(files, "user", context.text("user")));
  }

  @SuppressWarnings("UnusedException")
  private static @Nullable Object parse(Path file, ByteString bytes) {
    try {
      return bytes.toString(UTF_8).stripLeading().startsWith("{")
          ? JsonMapper.shared().readValue(bytes.newInput(), Object.class)
          : new Load(LoadSettings.builder().setAllowDuplicateKeys(true).build())
              .loadFromInputStream(bytes.newInput());
    } catch (RuntimeException e) {
      // A syntax error quotes its line, indented, and that may hold a token. So no cause either.
      String why =
          String.valueOf(e.getMessage()).replaceAll("\n {4}.*", "").replaceAll("\\s+", " ");
      throw new IllegalStateException(
          Errors.oneLine("cannot read the kubeconfig " + file + ": " + why.strip()));
    }
  }

  private static Section named(List<Section> files, String kind, String name) {
    return files.stream()
        .flatMap(file -> file.list(kind + "s").stream())
        .filter(entry -> !name.isEmpty() && entry.text("name").equals(name))
        .findFirst()
        .orElse(new Section(Path.of(""), null))
        .get(kind);
  }

  String server() {
    return cluster.text("server");
  }

  /** Sets all but the token file and the credential helper. */
  void applyTo(Config config) {
    config.setCaCertFile(cluster.path("certificate-authority"));
    config.setCaCertData(cluster.data("certificate-authority-data"));
    config.setTrustCerts(Boolean.parseBoolean(cluster.text("insecure-skip-tls-verify")));
    config.setTlsServerName(cluster.setting("tls-server-name"));
    config.setMasterUrl(server());
    config.setNamespace(context.setting("namespace"));
    config.setClientCertFile(user.path("client-certificate"));
    config.setClientCertData(user.data("client-certificate-data"));
    config.setClientKeyFile(user.path("client-key"));
    config.setClientKeyData(user.data("client-key-data"));
    config.setAutoOAuthToken(user.setting("token"));
    config.setUsername(user.setting("username"));
    config.setPassword(user.setting("password"));
    config.setImpersonateUsername(user.setting("as"));
    config.setImpersonateGroups(
        user.list("as-groups").stream().map(Section::text).toArray(String[]::new));
  }
}
