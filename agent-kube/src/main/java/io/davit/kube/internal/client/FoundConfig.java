package io.davit.kube.internal.client;

import static io.fabric8.kubernetes.client.utils.Utils.getSystemPropertyOrEnvVar;

import com.google.common.base.Strings;
import com.google.common.net.HostAndPort;
import com.google.protobuf.ByteString;
import io.davit.core.internal.text.Errors;
import io.davit.kube.internal.client.CredentialHelper.Credential;
import io.fabric8.kubernetes.client.Config;
import io.fabric8.kubernetes.client.OAuthTokenProvider;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The API server that {@code kubectl} or a pod would find, and its credentials as they are now. It
 * travels inside fabric8's settings, as their token provider. Its methods read files, and may run a
 * credential helper.
 */
public final class FoundConfig implements OAuthTokenProvider {
  private static final Logger log = LoggerFactory.getLogger(FoundConfig.class);

  private Map<Path, ByteString> contents;
  private Kubeconfig kubeconfig;
  private Config config;
  private @Nullable String tokenFile;
  private @Nullable CredentialHelper helper;

  private FoundConfig() {
    contents = readFiles();
    kubeconfig = Kubeconfig.of(contents, "");
    config = configure();
  }

  /** Empty if there is neither a kubeconfig that leads to a server nor a service account. */
  public static Optional<Config> find() {
    FoundConfig found = new FoundConfig();
    // Fabric8 alone knows how to renew the tokens of this older mechanism.
    boolean authProvider = found.kubeconfig.user().get("auth-provider").value() != null;
    return named(authProvider ? Config.autoConfigure(null) : found.config);
  }

  /**
   * Having found no server, fabric8 guesses an in-cluster name, and would send it any token that it
   * did find. Whoever means that name also says how to trust it.
   */
  static Optional<Config> named(Config config) {
    boolean guessed =
        config.getMasterUrl().startsWith(Config.DEFAULT_MASTER_URL)
            && !config.isTrustCerts()
            && config.getCaCertData() == null
            && config.getCaCertFile() == null;
    return guessed ? Optional.empty() : Optional.of(config);
  }

  /** The error for a component that cannot work without an API server. */
  public static IllegalStateException notConfigured() {
    return new IllegalStateException(
        "no API server is configured: set KUBECONFIG, or run in a pod with a service account. A kubeconfig needs a current-context whose cluster has a server");
  }

  private static Map<Path, ByteString> readFiles() {
    Map<Path, ByteString> contents = new LinkedHashMap<>();
    if (getSystemPropertyOrEnvVar(Config.KUBERNETES_AUTH_TRYKUBECONFIG_SYSTEM_PROPERTY, true)) {
      for (String name : Config.getKubeconfigFilenames()) {
        Path file = Path.of(name).toAbsolutePath();
        if (Files.isRegularFile(file)) {
          contents.put(file, read("kubeconfig", file.toString()));
        }
      }
    }
    return contents;
  }

  private static ByteString read(String what, String file) {
    try {
      return ByteString.copyFrom(Files.readAllBytes(Path.of(file)));
    } catch (IOException e) {
      throw new UncheckedIOException("cannot read the " + what + ": " + Errors.describe(e), e);
    }
  }

  private Config configure() {
    Config next = Config.empty();
    tokenFile = kubeconfig.user().path("tokenFile");
    if (!kubeconfig.server().isEmpty()) {
      kubeconfig.applyTo(next);
    } else if (kubeconfig.name().isEmpty()) {
      useServiceAccount(next);
    }
    Config.configFromSysPropsOrEnvVars(next);
    Proxies.prefer(kubeconfig.cluster().setting("proxy-url"), next);
    next.setOauthTokenProvider(this);

    Kubeconfig.Section exec = kubeconfig.user().get("exec");
    boolean hasToken = tokenFile != null || next.getAutoOAuthToken() != null;
    helper =
        exec.value() == null || hasToken ? null : new CredentialHelper(exec, kubeconfig.cluster());
    return next;
  }

  private void useServiceAccount(Config next) {
    String host = getSystemPropertyOrEnvVar(Config.KUBERNETES_SERVICE_HOST_PROPERTY);
    int port = getSystemPropertyOrEnvVar(Config.KUBERNETES_SERVICE_PORT_PROPERTY, 443);
    if (!Strings.isNullOrEmpty(host)) {
      next.setMasterUrl("https://" + HostAndPort.fromParts(host, port));
    }
    if (!getSystemPropertyOrEnvVar(
        Config.KUBERNETES_AUTH_TRYSERVICEACCOUNT_SYSTEM_PROPERTY, true)) {
      return;
    }
    next.setCaCertFile(ifPresent(Config.KUBERNETES_SERVICE_ACCOUNT_CA_CRT_PATH));
    if (getSystemPropertyOrEnvVar(Config.KUBERNETES_OAUTH_TOKEN_SYSTEM_PROPERTY) == null) {
      tokenFile =
          getSystemPropertyOrEnvVar(
              Config.KUBERNETES_AUTH_SERVICEACCOUNT_TOKEN_FILE_SYSTEM_PROPERTY,
              ifPresent(Config.KUBERNETES_SERVICE_ACCOUNT_TOKEN_PATH));
    }
    if (ifPresent(Config.KUBERNETES_NAMESPACE_PATH) != null) {
      next.setNamespace(read("namespace", Config.KUBERNETES_NAMESPACE_PATH).toStringUtf8().strip());
    }
  }

  private static @Nullable String ifPresent(String file) {
    return Files.isRegularFile(Path.of(file)) ? file : null;
  }

  /** Follows changed credentials, but never hands those for another server to this one. */
  private void reload() {
    try {
      Map<Path, ByteString> now = readFiles();
      if (!now.equals(contents)) {
        contents = now;
        Kubeconfig next = Kubeconfig.of(now, kubeconfig.name());
        if (next.server().equals(kubeconfig.server())) {
          kubeconfig = next;
          config = configure();
        }
      }
    } catch (UncheckedIOException | IllegalStateException e) {
      log.debug("going on with the kubeconfig as it was", e); // It may be half written.
    }
  }

  @Override
  public synchronized String getToken() {
    reload();
    if (tokenFile != null) {
      return read("token", tokenFile).toStringUtf8();
    }
    return helper != null ? helper.get().token() : Strings.nullToEmpty(config.getAutoOAuthToken());
  }

  /** Follows {@link #getToken}, which every request calls first. */
  synchronized Tls tls() {
    Credential given = helper == null ? null : helper.latest();
    return given == null || given.certificate().isEmpty()
        ? Tls.read(config)
        : Tls.read(config).withIdentity(given.certificate(), given.key());
  }

  /** Takes note of a 401 for a request with this Authorization header, if any. */
  synchronized void refused(@Nullable String authorization) {
    if (helper != null) {
      helper.refused(authorization);
    }
  }
}
