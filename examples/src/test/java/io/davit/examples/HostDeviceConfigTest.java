package io.davit.examples;

import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.davit.deviceplugin.DevicePluginManager;
import io.davit.proto.deviceplugin.ContainerAllocateResponse;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.FakeKubelet;
import io.davit.testkit.Sandbox;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import picocli.CommandLine;

@ExtendWith(DavitExtension.class)
class HostDeviceConfigTest {
  private static final String SINK =
      """
      devices:
        - name: sink
          groups:
            - count: 3
              paths:
                - path: /dev/null
      """;

  private Sandbox sandbox;
  private FakeKubelet kubelet;

  @BeforeEach
  void setUp(Sandbox sandbox) {
    this.sandbox = sandbox;
    kubelet = sandbox.kubelet();
  }

  private DevicePluginManager manager(byte[] yaml, String... more) throws IOException {
    Path file = Files.write(sandbox.dir().resolve("config.yaml"), yaml);
    String[] args =
        Stream.concat(Stream.of("--config=" + file), Stream.of(more)).toArray(String[]::new);
    return CommandLine.populateCommand(new HostDeviceCommand(), args).manager();
  }

  private String pluginDir() {
    return "--plugin-dir=" + kubelet.devicePluginDir();
  }

  private List<String> admit(String resource, int offered) {
    kubelet.awaitAllocatable(resource, offered);
    ContainerAllocateResponse got = kubelet.admit("pod", resource, 1).response();
    return Stream.concat(
            got.getDevicesList().stream()
                .map(d -> d.getHostPath() + " " + d.getContainerPath() + " " + d.getPermissions()),
            got.getMountsList().stream()
                .map(m -> m.getHostPath() + " " + m.getContainerPath() + " " + m.getReadOnly()))
        .toList();
  }

  @Test
  void readsEveryForm() throws IOException {
    String yaml =
        """
        domain: example.com
        plugin-directory: %s
        log-level: info
        listen: ":8080"
        devices:
          - name: either
            groups:
              - paths: [{path: "/dev/nul?"}]
              - paths: [{path: /dev/zero}]
          - name: together
            groups:
              - count: 10
                paths:
                  - {path: /dev/null, mountPath: /dev/sink, permissions: w}
                  - {path: /dev/zero, mountPath: /dev/sources/}
                  - {path: /dev/absent, optional: true}
                  - {path: /etc, type: Mount, mountPath: /host/etc, readOnly: true}
                  - {path: /usr, type: Mount}
          - name: reused
            groups:
              - paths:
                  - path: /dev/*random
                  - {path: /dev/null, limit: 10}
          - name: any
            groups:
              - paths:
                  - {path: /dev/absent, optional: true}
                  - {path: /dev/zero, optional: true}
          - name: incomplete
            groups:
              - paths: [{path: /dev/absent}, {path: /dev/zero}]
          - name: dongle
            groups:
              - usb:
                  - {vendor: "fff0", product: 000F}
                  - {vendor: 0xfff0, product: 0403, serial: 00000001}
        """
            .formatted(kubelet.devicePluginDir());

    sandbox.start(manager(yaml.getBytes(UTF_8)));

    assertThat(admit("example.com/either", 2)).containsExactly("/dev/null /dev/null rwm");
    assertThat(admit("example.com/together", 10))
        .containsExactly(
            "/dev/null /dev/sink w",
            "/dev/zero /dev/sources/zero rwm",
            "/etc /host/etc true",
            "/usr /usr false");
    assertThat(admit("example.com/reused", 2))
        .containsExactly("/dev/random /dev/random rwm", "/dev/null /dev/null rwm");
    assertThat(admit("example.com/any", 1)).containsExactly("/dev/zero /dev/zero rwm");
    kubelet.awaitAllocatable("example.com/incomplete", 0);
    kubelet.awaitAllocatable("example.com/dongle", 0);
  }

  static Stream<byte[]> spellings() {
    return Stream.concat(
        Stream.of(SINK.getBytes(UTF_16)),
        Stream.of(
                "\uFEFF" + SINK.replace("\n", "\r\n"),
                "---\n" + SINK + "---\n",
                SINK.replace("devices", "Device").replace("3", "'3'"),
                SINK.replace("- path: /dev/null", "- <<: {path: /dev/null}\n            limit:"),
                "{\"name\": \"sink\", \"groups\": [{\"paths\": [{\"path\": \"/dev/null\"}]}], \"count\": 3}")
            .map(text -> text.getBytes(UTF_8)));
  }

  @ParameterizedTest
  @MethodSource("spellings")
  void readsAFileHoweverItWasSaved(byte[] yaml) throws IOException {
    sandbox.start(manager(yaml, pluginDir()));

    assertThat(admit("devic.es/sink", 3)).containsExactly("/dev/null /dev/null rwm");
  }

  @Test
  void theCommandLineWinsOverTheFile() throws IOException {
    String yaml = "domain: example.com\nplugin-directory: " + sandbox.dir() + "/unused\n" + SINK;

    sandbox.start(manager(yaml.getBytes(UTF_8), pluginDir(), "--domain=example.org"));

    kubelet.awaitAllocatable("example.org/sink", 3);
    assertThat(sandbox.dir().resolve("unused")).doesNotExist();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          devices         | devizes                          | line 1: unknown key "devizes"
          count           | cuont                            | line 4: unknown key "cuont"
          path: /dev/null | {path: /a, mount: /b}            | line 6: unknown key "mount"
          count: 3        | count: many                      | line 4: count "many" must be
          count: 3        | count: 50001                     | line 4: count 50001 must be from 1
          count: 3        | paths: []                        | line 5: the key "paths" appears twice
          count: 3        | usb: [{vendor: 1, product: 2}]   | line 4: a group needs either
          /dev/null       | dev/null                         | line 6: path "dev/null" must be absolute
          /dev/null       | a: b                             | line 6: mapping values
          path: /dev/null | /dev/null                        | line 6: expected keys
          path: /dev/null | {path: /a, type: Disk}           | line 6: type "Disk"
          path: /dev/null | {path: /a, permissions: x}       | line 6: permissions "x"
          path: /dev/null | {path: /a, optional: 2}          | line 6: optional "2" must be true
          sink            | my sink                          | line 2: resourceName
          """)
  void aMistakeIsNamedWithItsLine(String right, String wrong, String message) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> manager(SINK.replace(right, wrong).getBytes(UTF_8), pluginDir()))
        .withMessageContaining("config.yaml, " + message);
  }
}
