package io.davit.examples;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.deviceplugin.Device;
import io.davit.deviceplugin.DevicePluginManager;
import io.davit.deviceplugin.HostDevices;
import io.davit.deviceplugin.HostPath;
import io.davit.proto.deviceplugin.DeviceSpec;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.FakeKubelet;
import io.davit.testkit.Sandbox;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import picocli.CommandLine;

@ExtendWith(DavitExtension.class)
class DeviceCommandsTest {
  private static final String RESOURCE = "example.com/serial";

  @Test
  void eniOffersTheResourcesThatWereGivenACount(Sandbox sandbox, FakeKubelet kubelet) {
    String dir = kubelet.devicePluginDir().toString();
    DevicePluginManager manager =
        sandbox.start(
            CommandLine.populateCommand(
                    new EniCommand(), "--shared=8", "--branch=0", "--plugin-dir", dir)
                .manager());
    kubelet.awaitAllocatable("vke.volcengine.com/eni-ip", 8);
    kubelet.awaitAllocatable("vke.volcengine.com/branch-eni", 0);
    assertThat(manager.plugins()).hasSize(2);
  }

  @Test
  void hostDeviceFollowsHotPlug(Sandbox sandbox, FakeKubelet kubelet) throws IOException {
    Path bus = sandbox.dir().resolve("bus");
    HostDeviceCommand command =
        CommandLine.populateCommand(
            new HostDeviceCommand(),
            "--resource",
            RESOURCE,
            "--path",
            bus + "/*/tty?",
            "--count=2",
            "--plugin-dir",
            kubelet.devicePluginDir().toString());
    sandbox.start(command.manager());
    kubelet.awaitAllocatable(RESOURCE, 0);

    Path tty =
        Files.createSymbolicLink(
            Files.createDirectories(bus.resolve("1")).resolve("tty0"), Path.of("/dev/null"));
    kubelet.awaitAllocatable(RESOURCE, 2);
    assertThat(kubelet.admit("pod", RESOURCE, 2).response().getDevicesList())
        .containsExactly(
            DeviceSpec.newBuilder()
                .setHostPath(tty.toString())
                .setContainerPath(tty.toString())
                .setPermissions("rw")
                .build());
    Files.delete(tty);
    kubelet.awaitAllocatable(RESOURCE, 0);
  }

  @Test
  void hostDeviceOffersEachNodeOnceUnderAStableId(Sandbox sandbox) throws IOException {
    Path dir = sandbox.dir();
    Files.createSymbolicLink(dir.resolve("a"), Path.of("/dev/null"));
    Files.createSymbolicLink(dir.resolve("b"), Path.of("/dev/null"));
    Files.createSymbolicLink(dir.resolve("c\n" + "x".repeat(80)), Path.of("/dev/zero"));
    Files.createSymbolicLink(dir.resolve("dangling"), dir.resolve("nothing"));
    Files.createFile(dir.resolve("regular"));

    List<Device> devices = matching(" " + dir + "/*\n");

    assertThat(devices).hasSize(2).isEqualTo(matching(dir + "/*"));
    assertThat(devices.get(0).id()).isEqualTo(Device.idFor(dir + "/a") + "-0");
    assertThat(devices.get(1).id()).matches("[0-9a-f]{32}-0");
    assertThat(matching("/dev/null")).map(Device::id).containsExactly("/dev/null-0");
  }

  private static List<Device> matching(String glob) throws IOException {
    return HostDevices.builder(RESOURCE).group(HostPath.node(glob)).build().devices();
  }

  @ParameterizedTest
  @CsvSource({
    "eni, at least one of --exclusive",
    "eni --shared=-1, --shared -1 must be from 0 to 80000",
    "eni --branch=80001, --branch 80001 must be from 0 to 80000",
    "host-device --resource=fuse --path=/dev/null, needs a domain",
    "host-device --resource=a.b/c --path=null, must be absolute",
    "host-device --resource=a.b/c --path=/dev/**, use one *",
    "host-device --resource=a.b/c --path=/dev/[a, /dev/[a",
    "host-device --resource=a.b/c --path=/dev/null --count=0, --count 0 must be from 1"
  })
  void aWrongOptionIsOneLineAndExitCodeTwo(String line, String problem, Sandbox sandbox)
      throws ClassNotFoundException {
    StringWriter err = new StringWriter();
    String[] args = (line + " --plugin-dir=" + sandbox.dir()).split(" ", -1);
    assertThat(Main.run(args, new PrintWriter(new StringWriter()), new PrintWriter(err, true)))
        .isEqualTo(2);
    assertThat(err.toString()).hasLineCount(1).contains(problem);
  }

  @Test
  void theFusePluginTakesAtMostTwentyLinesAndRegisters(Sandbox sandbox, FakeKubelet kubelet)
      throws IOException {
    assertThat(Files.readAllLines(Path.of("src/main/java/io/davit/examples/FusePlugin.java")))
        .filteredOn(line -> !line.isBlank())
        .hasSizeLessThanOrEqualTo(20);
    sandbox.start(
        DevicePluginManager.builder()
            .pluginDir(kubelet.devicePluginDir())
            .add(new FusePlugin())
            .build());
    kubelet.awaitAllocatable("example.com/fuse", Files.exists(Path.of("/dev/fuse")) ? 16 : 0);
  }
}
