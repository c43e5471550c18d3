package io.davit.kube.internal.client;

import com.google.common.base.Ascii;
import com.google.common.base.Strings;
import com.google.common.net.HostAndPort;
import com.google.common.net.InetAddresses;
import io.fabric8.kubernetes.client.Config;
import io.fabric8.kubernetes.client.http.HttpClient;
import io.fabric8.kubernetes.client.utils.HttpClientUtils;
import io.fabric8.kubernetes.client.utils.IpAddressMatcher;
import java.net.InetSocketAddress;
import java.net.URI;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** Which proxy leads to the API server, by the rules of Go's programs. */
final class Proxies {
  private Proxies() {}

  /** A kubeconfig's own proxy always counts; that of the environment, never for loopback. */
  static void prefer(@Nullable String proxyUrl, Config config) {
    String host = host(URI.create(config.getMasterUrl()));
    boolean loopback =
        host.equals("localhost")
            || (InetAddresses.isInetAddress(host)
                && InetAddresses.forString(host).isLoopbackAddress());
    if (proxyUrl != null || loopback) {
      config.setHttpProxy(proxyUrl);
      config.setHttpsProxy(proxyUrl);
      config.setNoProxy(new String[0]);
    }
  }

  static void configure(Config config, HttpClient.Builder builder) {
    URI server = URI.create(config.getMasterUrl());
    String setting =
        Strings.nullToEmpty(isSecure(server) ? config.getHttpsProxy() : config.getHttpProxy())
            .strip();
    if (setting.isEmpty()) {
      return;
    }
    if (config.getNoProxy() != null
        && Arrays.stream(config.getNoProxy()).anyMatch(entry -> exempts(entry, server))) {
      builder.proxyType(HttpClient.ProxyType.DIRECT);
      return;
    }
    URI proxy = parse(setting);
    builder.proxyType(HttpClient.ProxyType.HTTP);
    builder.proxyAddress(InetSocketAddress.createUnresolved(host(proxy), port(proxy)));
    String user = proxy.getUserInfo();
    if (user == null && config.getProxyUsername() != null) {
      user = config.getProxyUsername() + ":" + Strings.nullToEmpty(config.getProxyPassword());
    }
    if (user != null) {
      builder.proxyAuthorization(
          HttpClientUtils.basicCredentials(user.contains(":") ? user : user + ":"));
    }
  }

  @SuppressWarnings("UnusedException") // The cause would quote the password.
  private static URI parse(String setting) {
    try {
      URI proxy = URI.create(setting.contains("://") ? setting : "http://" + setting);
      if (proxy.getHost() != null && Ascii.toLowerCase(proxy.getScheme()).startsWith("http")) {
        return proxy;
      }
    } catch (IllegalArgumentException e) {
      // Refused below.
    }
    throw new IllegalStateException(
        "the proxy " + setting.replaceFirst("[^/]*@", "") + " must be like http://proxy:3128");
  }

  /** Whether one entry of {@code NO_PROXY} covers the server. One that makes no sense does not. */
  static boolean exempts(String text, URI server) {
    String entry = Ascii.toLowerCase(text.strip());
    String host = host(server);
    boolean numeric = InetAddresses.isInetAddress(host);
    try {
      if (entry.contains("/")) {
        return numeric
            && InetAddresses.isInetAddress(entry.substring(0, entry.indexOf('/')))
            && new IpAddressMatcher(entry).matches(host);
      }
      HostAndPort exempt = HostAndPort.fromString(entry);
      String name = exempt.getHost().replaceFirst("^\\*\\.", ".");
      if (exempt.getPortOrDefault(port(server)) != port(server) || name.isEmpty()) {
        return false;
      }
      if (numeric && InetAddresses.isInetAddress(name)) {
        return InetAddresses.forString(name).equals(InetAddresses.forString(host));
      }
      // A leading dot leaves out the domain itself.
      String suffix = name.startsWith(".") ? name : "." + name;
      return name.equals("*") || (!numeric && (host.equals(name) || host.endsWith(suffix)));
    } catch (IllegalArgumentException e) {
      return false;
    }
  }

  private static String host(URI uri) {
    return Ascii.toLowerCase(Strings.nullToEmpty(uri.getHost())).replaceAll("[\\[\\]]", "");
  }

  private static int port(URI uri) {
    return uri.getPort() >= 0 ? uri.getPort() : isSecure(uri) ? 443 : 80;
  }

  private static boolean isSecure(URI uri) {
    return "https".equalsIgnoreCase(uri.getScheme());
  }
}
