package io.davit.deviceplugin;

import static io.davit.deviceplugin.TestPlugin.RESOURCE;
import static io.davit.deviceplugin.TestPlugin.advanceUntil;
import static io.davit.deviceplugin.TestPlugin.awaitProblem;
import static io.davit.deviceplugin.TestPlugin.eventually;
import static io.davit.deviceplugin.TestPlugin.managerFor;
import static io.davit.deviceplugin.TestPlugin.numbered;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import com.google.common.collect.Iterators;
import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import io.davit.core.AgentContext;
import io.davit.core.Component;
import io.davit.core.NodeAgent;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.files.DirectoryWatcher;
import io.davit.core.internal.grpc.Rpc;
import io.davit.deviceplugin.internal.KubeletCheckpoint;
import io.davit.deviceplugin.internal.Wire;
import io.davit.proto.deviceplugin.DevicePluginGrpc;
import io.davit.proto.deviceplugin.Empty;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.FakeClock;
import io.davit.testkit.FakeKubelet;
import io.davit.testkit.KubeletFault;
import io.davit.testkit.Sandbox;
import io.grpc.ManagedChannel;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.Iterator;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

@ExtendWith(DavitExtension.class)
class RegistrationTest {
  private Sandbox sandbox;
  private FakeKubelet kubelet;

  @BeforeEach
  void setUp(Sandbox sandbox) {
    this.sandbox = sandbox;
    kubelet = sandbox.kubelet();
  }

  private DevicePluginManager serve(int count) {
    return sandbox.start(managerFor(kubelet).add(new TestPlugin(count)).build());
  }

  private DevicePluginManager serveAndAwait(int count) {
    DevicePluginManager manager = serve(count);
    kubelet.awaitAllocatable(RESOURCE, count);
    eventually().until(() -> manager.health().ready());
    return manager;
  }

  private static Path socketOf(DevicePluginManager manager) {
    return manager.plugins().get(0).socket().orElseThrow();
  }

  private void awaitSoleStream(int count) {
    kubelet.awaitResource(RESOURCE, r -> r.streams() == 1 && r.allocatable() == count);
  }

  @Test
  void comesBackAfterRestartsAtAnyMomentWithoutLeaking() {
    DevicePluginManager manager = serveAndAwait(3);
    int descriptors = new File("/proc/self/fd").list().length;
    Random random = new Random(1);
    for (int i = 0; i < 200; i++) {
      kubelet.restart();
      switch (random.nextInt(4)) {
        case 0 -> awaitSoleStream(3);
        case 1 -> kubelet.awaitResource(RESOURCE, r -> r.registrations() > 0);
        case 2 -> manager.health();
        default -> {}
      }
    }
    awaitSoleStream(3);
    eventually().until(() -> new File("/proc/self/fd").list().length <= descriptors + 5);
    eventually().until(() -> kubelet.devicePluginDir().toFile().list().length == 2);
  }

  @Test
  void registersAgainWhenItsStreamIsCancelled() {
    DevicePluginManager manager = serveAndAwait(3);
    kubelet.inject(KubeletFault.HANG_REGISTRATION);
    kubelet.cancelStreams(RESOURCE);
    eventually().until(() -> !manager.health().ready());
    kubelet.clear(KubeletFault.HANG_REGISTRATION);
    kubelet.awaitResource(RESOURCE, r -> r.registrations() > 1 && r.allocatable() == 3);
  }

  @ParameterizedTest
  @CsvSource({
    "NEVER_LIST, 'it accepted, but opened no stream within 3s'",
    "HANG_REGISTRATION, no answer within 12s",
    "REFUSE_REGISTRATION, UNKNOWN"
  })
  void keepsTryingOnANewSocket(KubeletFault fault, String problem) {
    kubelet.inject(fault);
    FakeClock clock = sandbox.clock();
    DevicePluginManager manager =
        sandbox.start(managerFor(kubelet).scheduler(clock).add(new TestPlugin(3)).build());
    eventually().until(() -> manager.plugins().get(0).socket().isPresent());
    Path first = socketOf(manager);
    advanceUntil(
        clock,
        Duration.ofMillis(200),
        () -> manager.health().problems().toString().contains(problem));
    assertThat(manager.health().live()).isTrue();
    assertThat(manager.health().ready()).isFalse();

    kubelet.clear(fault);
    advanceUntil(
        clock, Duration.ofMillis(50), () -> manager.health().ready() && !Files.exists(first));
    kubelet.awaitAllocatable(RESOURCE, 3);
  }

  @Test
  void waitsForAKubeletThatIsAbsentAndThenStale() {
    FakeKubelet late = sandbox.closeAfter(new FakeKubelet(sandbox.dir().resolve("late")));
    DevicePluginManager manager = sandbox.start(managerFor(late).add(new TestPlugin(3)).build());
    awaitProblem(
        manager,
        "waiting for a host to answer at " + late.devicePluginDir().resolve("kubelet.sock"));
    assertThat(manager.health().live()).isTrue();
    late.start().awaitAllocatable(RESOURCE, 3);
    late.stop();
    awaitProblem(manager, "waiting for a host");
    late.start().awaitAllocatable(RESOURCE, 3);
  }

  @Test
  void namesTheUserWhoMayNotConnectToTheKubelet() throws IOException {
    Path socket = kubelet.devicePluginDir().resolve("kubelet.sock");
    Files.setPosixFilePermissions(socket, Set.of());
    assumeFalse(Files.isWritable(socket), "root may connect to any socket");
    DevicePluginManager manager = serve(3);
    awaitProblem(manager, "may not connect; run as root");

    Files.setPosixFilePermissions(socket, PosixFilePermissions.fromString("rw-------"));
    kubelet.awaitAllocatable(RESOURCE, 3);
  }

  @Test
  void repairsItsSocketAndItsDirectory() throws IOException {
    DevicePluginManager manager = serveAndAwait(3);
    Files.delete(socketOf(manager));
    kubelet.awaitResource(RESOURCE, r -> r.registrations() > 1 && r.allocatable() == 3);

    kubelet.stop();
    Files.move(kubelet.devicePluginDir(), sandbox.dir().resolve("gone"));
    MoreFiles.deleteRecursively(
        sandbox.dir().resolve("gone"), RecursiveDeleteOption.ALLOW_INSECURE);
    kubelet.start().awaitAllocatable(RESOURCE, 3);
  }

  @Test
  void registersAgainWhenTheKubeletForgetsTheResourceButKeepsTheStream() throws IOException {
    Path checkpoint = kubelet.devicePluginDir().resolve(KubeletCheckpoint.FILE);
    String allocated =
        "{\"Data\":{\"PodDeviceEntries\":[{\"ResourceName\":\"example.com/widget\"}],\"RegisteredDevices\":{%s}}}";
    FakeClock clock = sandbox.clock();
    DevicePluginManager manager =
        sandbox.start(managerFor(kubelet).scheduler(clock).add(new TestPlugin(3)).build());
    eventually().until(() -> manager.health().ready());

    Files.writeString(checkpoint, "another format");
    Duration later = Duration.ofNanos(clock.nanoTime()).plusMinutes(5);
    advanceUntil(clock, KubeletCheckpoint.INTERVAL, () -> clock.nanoTime() > later.toNanos());
    assertThat(manager.health().ready()).isTrue();
    assertThat(kubelet.resource(RESOURCE).registrations()).isEqualTo(1);

    // Nothing shows when a version of the file has been read, so the two alternate.
    Iterator<String> entries = Iterators.cycle("\"example.com/widget\":[]", "");
    advanceUntil(
        clock,
        KubeletCheckpoint.INTERVAL,
        () -> {
          Path next = sandbox.dir().resolve("next");
          Files.writeString(next, allocated.replace("%s", entries.next()));
          Files.move(next, checkpoint, StandardCopyOption.ATOMIC_MOVE);
          return kubelet.resource(RESOURCE).registrations() > 1;
        });
  }

  @Test
  void aToolThatReadsTheListDoesNotDisturbTheRegistration() {
    DevicePluginManager manager = serveAndAwait(3);
    ComponentRuntime tool = sandbox.closeAfter(ComponentRuntime.standalone("tool"));
    ManagedChannel channel = tool.transport().dial(socketOf(manager));
    CompletableFuture<byte[]> list = new CompletableFuture<>();
    Cancellable stream =
        Rpc.stream(
            channel, Wire.LIST_AND_WATCH, Empty.getDefaultInstance(), list::complete, end -> {});
    list.join();
    stream.cancel();
    // Calls on one connection arrive in order, so the cancellation has been handled after this.
    Rpc.call(
            channel,
            DevicePluginGrpc.getGetDevicePluginOptionsMethod(),
            Empty.getDefaultInstance(),
            Duration.ofMinutes(1))
        .join();
    channel.shutdownNow();
    assertThat(manager.health().ready()).isTrue();
    assertThat(kubelet.resource(RESOURCE).registrations()).isEqualTo(1);
  }

  @Test
  void worksWithoutInotify() {
    NodeAgent.Builder agent = NodeAgent.builder();
    Component noInotify =
        new Component("no-inotify", agent) {
          @Override
          protected void onStart(AgentContext context) {
            ComponentRuntime runtime = ComponentRuntime.of(context);
            runtime.shared(
                DirectoryWatcher.class,
                () ->
                    new DirectoryWatcher(
                        runtime.loop(),
                        Thread::new,
                        () -> {
                          throw new IOException("too many open files");
                        }));
          }

          @Override
          protected void onClose() {}
        };
    sandbox.start(
        agent.add(noInotify).add(managerFor(kubelet).add(new TestPlugin(3)).build()).build());
    kubelet.awaitAllocatable(RESOURCE, 3);
    kubelet.restart();
    kubelet.awaitAllocatable(RESOURCE, 3);
  }

  @Test
  void fiftyResourcesWithTheLongestNamesShareOneWatcher() {
    String prefix = "d".repeat(244) + "/" + "n".repeat(61);
    DevicePluginManager manager = sandbox.start(managerFor(kubelet).build());
    IntStream.range(10, 60).forEach(i -> manager.add(new TestPlugin(prefix + i, numbered(i))));
    IntStream.range(10, 60).forEach(i -> kubelet.awaitAllocatable(prefix + i, i));
    assertThat(Thread.getAllStackTraces().keySet())
        .filteredOn(t -> t.getName().startsWith("davit-device-plugins-watcher"))
        .hasSize(1);
  }

  @Test
  void announcesAnEndpointThatIsRightUnderAnotherMountPoint() throws IOException {
    Path mount =
        Files.createSymbolicLink(sandbox.dir().resolve("mount"), kubelet.devicePluginDir());
    sandbox.start(DevicePluginManager.builder().pluginDir(mount).add(new TestPlugin(3)).build());
    kubelet.awaitAllocatable(RESOURCE, 3);
    eventually().until(() -> !kubelet.registrations().isEmpty());
    assertThat(kubelet.registrations().get(0).socket()).hasParentRaw(kubelet.devicePluginDir());
  }

  @Test
  void isNotLiveWhileAFileIsInPlaceOfItsDirectory() throws IOException {
    Path dir = Files.writeString(sandbox.dir().resolve("file"), "mine");
    DevicePluginManager manager =
        sandbox.start(DevicePluginManager.builder().pluginDir(dir).add(new TestPlugin(1)).build());
    eventually().until(() -> !manager.health().live());
    assertThat(manager.health().problems().toString()).contains(dir + " is another kind of file");
    assertThat(dir).hasContent("mine");
    Files.delete(dir);
    eventually().until(() -> manager.health().live());
  }

  @Test
  void closingEndsTheStreamAndLeavesNoSocketOrTimer() {
    TestPlugin plugin = new TestPlugin(3);
    FakeClock clock = new FakeClock();
    DevicePluginManager manager =
        sandbox.start(managerFor(kubelet).scheduler(clock).add(plugin).build());
    kubelet.awaitAllocatable(RESOURCE, 3);
    manager.close();
    manager.close();
    kubelet.awaitResource(RESOURCE, r -> r.streams() == 0 && r.allocatable() == 0);
    assertThat(kubelet.devicePluginDir().toFile().list()).containsExactly("kubelet.sock");
    assertThat(plugin.stops).hasValue(1);
    assertThat(clock.pendingTimers()).isZero();
  }
}
