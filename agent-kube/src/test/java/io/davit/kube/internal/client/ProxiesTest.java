package io.davit.kube.internal.client;

import static org.assertj.core.api.Assertions.assertThat;

import java.net.URI;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ProxiesTest {
  @ParameterizedTest
  @CsvSource({
    "*.svc, kubernetes.default.svc, true",
    ".SVC, kubernetes.default.svc, true",
    "svc, kubernetes.default.svc, true",
    "example.com, example.com, true",
    ".example.com, example.com, false",
    "ample.com, example.com, false",
    "example.com:443, example.com, true",
    "example.com:443, example.com:6443, false",
    "192.0.2.0/24, 192.0.2.1, true",
    "192.0.2.0/24, example.com, false",
    "192.0.2.0/x, 192.0.2.1, false",
    "2.1, 192.0.2.1, false",
    "2001:db8::/32, [2001:db8::1], true",
    "2001:db8::/32, 192.0.2.1, false",
    "2001:db8:0::1, [2001:db8::1], true",
    "[2001:db8::1]:443, [2001:db8::1], true"
  })
  void anEntryExemptsWhatItDoesInGo(String entry, String server, boolean exempt) {
    assertThat(Proxies.exempts(entry, URI.create("https://" + server))).isEqualTo(exempt);
  }
}
