package io.davit.deviceplugin;

import static io.davit.deviceplugin.TestPlugin.RESOURCE;
import static io.davit.deviceplugin.TestPlugin.advanceUntil;
import static io.davit.deviceplugin.TestPlugin.eventually;
import static io.davit.deviceplugin.TestPlugin.managerFor;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.read.ListAppender;
import io.davit.core.internal.concurrent.CallGuard;
import io.davit.deviceplugin.internal.release.Holding;
import io.davit.deviceplugin.internal.release.PodListing;
import io.davit.proto.podresources.ContainerDevices;
import io.davit.proto.podresources.ContainerResources;
import io.davit.proto.podresources.PodResources;
import io.davit.skeleton.DeviceHolder;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.FakeClock;
import io.davit.testkit.FakeKubelet;
import io.davit.testkit.FakeMachine;
import io.davit.testkit.KubeletFault;
import io.davit.testkit.PodBuilder;
import io.davit.testkit.Sandbox;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.slf4j.LoggerFactory;

@ExtendWith(DavitExtension.class)
class ReleaseTest {
  private static final Duration POLL = Duration.ofSeconds(1);

  private final List<String> events = new CopyOnWriteArrayList<>();
  private final AtomicBoolean failing = new AtomicBoolean();
  private Sandbox sandbox;
  private FakeKubelet kubelet;
  private FakeClock clock;
  private DevicePluginManager manager;

  private final class Releasing extends TestPlugin {
    Releasing() {
      super(3);
    }

    @Override
    public void released(DeviceHolder holder, List<String> deviceIds) throws IOException {
      if (failing.get() && holder.pod().equals("a")) {
        throw new IOException("cannot wipe");
      }
      events.add(holder + " " + deviceIds);
    }
  }

  @BeforeEach
  void setUp(Sandbox sandbox) {
    this.sandbox = sandbox;
    kubelet = sandbox.kubelet();
    clock = sandbox.clock();
    startPlugin();
  }

  private void startPlugin() {
    manager =
        sandbox.start(
            managerFor(kubelet)
                .scheduler(clock)
                .pollInterval(POLL)
                .cgroupDir(sandbox.dir().resolve("m/sys/fs/cgroup"))
                .add(new Releasing())
                .build());
    awaitRegistration();
  }

  private void awaitRegistration() {
    advanceUntil(clock, Duration.ofMillis(5), () -> kubelet.resource(RESOURCE).allocatable() == 3);
  }

  /** Time stands still until the kubelet is asked, so that a slow listing does not time out. */
  private void awaitListing() {
    int before = kubelet.podResourcesCalls().size();
    manager.health(); // answered on the loop, which has then set the timer of the next poll
    clock.advance(POLL);
    eventually().until(() -> kubelet.podResourcesCalls().size() > before);
  }

  /** Listings run one after another, so the second of these has been acted on. */
  private void awaitListings() {
    for (int i = 0; i < 4; i++) {
      awaitListing();
    }
  }

  private void listUntil(Callable<Boolean> condition) {
    eventually()
        .until(() -> {
          awaitListing();
          return condition.call();
        });
  }

  private void run(String pod, int count) {
    kubelet.admit(pod, RESOURCE, count);
    awaitListings();
  }

  private void awaitEvents(String... expected) {
    listUntil(() -> events.size() >= expected.length);
    assertThat(events).containsExactly(expected);
  }

  @Test
  void deletingAPodReleasesItsDevicesOnce() {
    run("a", 2);
    run("b", 1);
    kubelet.deletePod("a");
    awaitEvents("default/a/main [w0, w1]");
    awaitListings();
    assertThat(events).hasSize(1);
  }

  @Test
  void theReleaseComesBeforeTheNextAllocationOfTheDevice() {
    run("a", 1);
    kubelet.deletePod("a");
    kubelet.admit("a", RESOURCE, 1);
    assertThat(events).containsExactly("default/a/main [w0]");
    awaitListings();
    assertThat(events).hasSize(1);
  }

  @Test
  void aFailingCallbackIsRepeatedAndKeepsItsDevicesFromNewPods() {
    run("a", 1);
    failing.set(true);
    kubelet.deletePod("a");
    listUntil(() -> manager.health().problems().toString().contains("cannot wipe"));
    assertThatThrownBy(() -> kubelet.admit("b", RESOURCE, 1)).hasMessageContaining("cannot wipe");
    failing.set(false);
    awaitEvents("default/a/main [w0]");
  }

  @Test
  void aFailedReleaseLastsWhenAnotherPodsSucceeds() {
    var logged = new ListAppender<ILoggingEvent>();
    logged.list = new CopyOnWriteArrayList<>();
    logged.start();
    var logger = (Logger) LoggerFactory.getLogger(CallGuard.class);
    logger.addAppender(logged);
    sandbox.closeAfter(() -> logger.detachAppender(logged));
    run("a", 1);
    run("b", 1);
    failing.set(true);
    kubelet.deletePod("a");
    listUntil(() -> manager.health().problems().toString().contains("default/a/main"));

    kubelet.deletePod("b");
    awaitEvents("default/b/main [w1]");

    assertThat(manager.health().problems().toString()).contains("default/a/main", "cannot wipe");
    awaitListings();
    assertThat(logged.list)
        .map(ILoggingEvent::getFormattedMessage)
        .noneMatch(line -> line.startsWith("released") && line.contains("works again"));
    failing.set(false);
    listUntil(() -> manager.health().problems().isEmpty());
  }

  private void checkpointTheKubeletWith(String uid) throws IOException {
    Files.writeString(
        kubelet.devicePluginDir().resolve("kubelet_internal_checkpoint"),
        """
        {"Data": {"PodDeviceEntries": [
          {"PodUID": "%s", "ContainerName": "main", "ResourceName": "%s",
           "DeviceIDs": {"-1": ["w0"]}, "AllocResp": ""},
          {"PodUID": "other", "ResourceName": "a.b/c", "DeviceIDs": {"0": ["w0"]}}],
         "RegisteredDevices": {}}, "Checksum": 1}
        """
            .formatted(uid, RESOURCE));
  }

  @Test
  void aForceDeletedPodKeepsItsDeviceWhileItHasAProcess() throws IOException {
    var machine = FakeMachine.in(sandbox.dir().resolve("m"));
    var cgroup = machine.pod(PodBuilder.pod("a").uid("1-2").build());
    checkpointTheKubeletWith("1-2");
    run("a", 1);
    checkpointTheKubeletWith("forgotten");

    kubelet.deletePod("a");
    awaitListings();
    assertThatThrownBy(() -> kubelet.admit("b", RESOURCE, 1))
        .hasMessageContaining("default/a/main was deleted by force, and still runs with [w0]");
    assertThat(events).isEmpty();

    cgroup.remove();
    awaitEvents("default/a/main [w0]");
  }

  @Test
  void withoutTheNodesCgroupsAPodIsReleasedAndHealthNamesTheMount() throws IOException {
    checkpointTheKubeletWith("1-2");
    run("a", 1);

    kubelet.deletePod("a");

    awaitEvents("default/a/main [w0]");
    assertThat(manager.health().problems().toString()).contains("mount the node's /sys/fs/cgroup");
  }

  @Test
  void aPodDeletedWhileThePluginWasDownIsReleased() {
    run("a", 1);
    manager.close();
    kubelet.awaitResource(RESOURCE, r -> r.allocatable() == 0);
    kubelet.deletePod("a");
    startPlugin();
    awaitEvents("default/a/main [w0]");
  }

  @ParameterizedTest
  @EnumSource(names = {"FAIL_POD_RESOURCES", "THROTTLE_POD_RESOURCES"})
  void aFailedListingIsNoRelease(KubeletFault fault) {
    run("a", 1);
    kubelet.inject(fault);
    awaitListings();
    kubelet.clear(fault);
    awaitListings();
    assertThat(events).isEmpty();
  }

  @Test
  void aMissingMountShowsInHealthWhileDevicesAreStillOffered() {
    manager.close();
    manager =
        sandbox.start(
            managerFor(kubelet)
                .podResourcesSocket(sandbox.dir().resolve("none.sock"))
                .add(new Releasing())
                .build());
    TestPlugin.awaitProblem(manager, "mount its pod-resources directory");
    eventually().until(() -> manager.health().ready());
  }

  @Test
  void anAllocationThatIsNotListedIsNoRelease() {
    kubelet.admitInitContainer("a", RESOURCE, 1);
    awaitListings();
    run("a", 1);
    assertThat(events).isEmpty();
  }

  @Test
  void aRestartedKubeletThatListsNoPodsReleasesNothingHoweverLongItTakes() {
    run("a", 1);
    kubelet.stop();
    kubelet.inject(KubeletFault.LIST_NO_PODS);
    kubelet.start();
    awaitListings();
    clock.advance(Duration.ofHours(1));
    awaitListings();
    assertThat(events).isEmpty();

    kubelet.clear(KubeletFault.LIST_NO_PODS);
    awaitListings();
    kubelet.deletePod("a");
    awaitEvents("default/a/main [w0]");
  }

  @ParameterizedTest
  @CsvSource({"proxy-x7k2p, true", "apiserver-node1, false"})
  void aPodLostInARestartIsReleasedOnceTheKubeletListsMoreThanStaticPods(
      String other, boolean released) {
    kubelet.admit("a", RESOURCE, 1);
    kubelet.admit("etcd-node1", RESOURCE, 1);
    run(other, 1);
    manager.close();
    kubelet.restart();
    kubelet.deletePod("a");
    startPlugin();
    awaitListings();
    clock.advance(Duration.ofSeconds(30));
    awaitListings();
    if (released) {
      awaitEvents("default/a/main [w0]");
    } else {
      assertThat(events).isEmpty();
    }
  }

  @Test
  void aPluginWhoseStateCannotBeKeptSaysSoAndIsNotReady() throws IOException {
    manager.close();
    Path file = Files.createFile(sandbox.dir().resolve("file"));
    manager = sandbox.start(managerFor(kubelet).stateDir(file).add(new Releasing()).build());
    TestPlugin.awaitProblem(manager, "cannot keep checkpoints in " + file);
    assertThat(manager.health().ready()).isFalse();
  }

  @Test
  void aDeviceInUseByAnotherPodIsNeverReleased() {
    var container =
        ContainerResources.newBuilder()
            .setName("main")
            .addDevices(ContainerDevices.newBuilder().setResourceName(RESOURCE).addDeviceIds("w0"));
    PodListing listing =
        new PodListing(
            "k",
            List.of(PodResources.newBuilder().setName("b").addContainers(container).build()),
            RESOURCE);
    Holding earlier = new Holding(1, new DeviceHolder("", "a", "main"), List.of("w0", "w1"), "k");
    assertThat(listing.mergeInto(List.of(earlier)))
        .map(held -> held.holder().pod() + held.deviceIds())
        .containsExactly("a[w1]", "b[w0]");
  }

  @Test
  void aDamagedRecordDecodesOrFailsCleanly() throws IOException {
    List<Holding> holdings =
        List.of(new Holding(7, new DeviceHolder("n", "p", "c"), List.of("a", "é"), "k"));
    byte[] bytes = Holding.encode(holdings);
    assertThat(Holding.decode(bytes)).isEqualTo(holdings);
    Random random = new Random(3);
    for (int i = 0; i < 2000; i++) {
      byte[] damaged = Arrays.copyOf(bytes, 1 + random.nextInt(bytes.length));
      damaged[random.nextInt(damaged.length)] = (byte) random.nextInt();
      try {
        assertThat(Holding.decode(damaged)).hasSize(1);
      } catch (IOException e) {
        assertThat(damaged).isNotEqualTo(bytes);
      }
    }
  }
}
