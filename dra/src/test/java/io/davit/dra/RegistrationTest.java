package io.davit.dra;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import com.google.common.util.concurrent.Uninterruptibles;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.files.InstanceLock;
import io.davit.proto.dra.Claim;
import io.davit.proto.dra.DRAPluginGrpc;
import io.davit.proto.dra.NodePrepareResourcesRequest;
import io.davit.testkit.FakeKubelet;
import io.davit.testkit.KubeletFault;
import io.grpc.ManagedChannel;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.Test;

class RegistrationTest extends Rig {
  @Test
  void theBuilderNamesTheBrokenRule() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> builder(new RecordingDriver("example.com/gpu")))
        .withMessageContaining("driver name \"example.com/gpu\" must be");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> builder(new RecordingDriver("a".repeat(64))))
        .withMessageContaining("the limit is 63");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> builder(driver).add(driver))
        .withMessageContaining("added twice");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> builder(driver).pluginDir(Path.of("/" + "é".repeat(53))))
        .withMessageContaining("106");
    assertThatIllegalStateException().isThrownBy(() -> DraDriverManager.builder().build());
  }

  @Test
  void comesBackAfterItsSocketItsDirectoryOrTheKubeletHasGone() throws IOException {
    kubelet.onSliceWipe(drivers -> wipeSlices());
    DraDriverManager manager = start(driver);

    Files.delete(socket(manager));
    soon().until(() -> kubelet.registrations().size() >= 2);
    awaitConnected(manager);

    kubelet.stop();
    MoreFiles.deleteRecursively(
        Files.move(kubelet.pluginRegistryDir(), dir.resolve("gone")),
        RecursiveDeleteOption.ALLOW_INSECURE);
    kubelet.start();

    inTime(() -> assertThat(kubelet.draEndpoints(DRIVER)).hasSize(1));
    soon().until(() -> published().size() == 4 && writes().size() >= 2);
    assertThat(prepare(claim("a", "d0")).getError()).isEmpty();
  }

  @Test
  void devicesAreNotOfferedBeforeTheKubeletKnowsTheDriver() {
    kubelet.stop();
    launch(builder(driver));
    inTime(() -> assertThat(driver.listings).hasValueGreaterThan(3));
    assertThat(writes()).isEmpty();

    kubelet.start();

    soon().until(() -> published().size() == 4);
  }

  @Test
  void theLongestNamesGetDistinctSocketsThatFit() {
    String stem = "1" + "a".repeat(61);
    DraDriverManager manager =
        launch(builder(new RecordingDriver(stem + "a")).add(new RecordingDriver(stem + "b")));

    Path first = kubelet.awaitDraDriver(stem + "a", 1).get(0);
    Path second = kubelet.awaitDraDriver(stem + "b", 1).get(0);

    assertThat(first).isNotEqualTo(second);
    assertThat(first.toString()).hasSizeLessThanOrEqualTo(106);
    soon().until(() -> manager.health().ready());
    Claim claim =
        claimWith(
            "a", "uid-a", "{'results': [" + result("req", "d0").replace(DRIVER, stem + "a") + "]}");
    assertThat(kubelet.prepare("pod", stem + "a", claim).get("uid-a")).hasSize(1);
  }

  @Test
  void theKubeletReachesItByAPathThatTheDriverNeverSees() throws IOException {
    kubelet.close();
    Files.createSymbolicLink(dir.resolve("host"), dir.resolve("k"));
    DraDriverManager.Builder inContainer = builder(driver);
    kubelet = sandbox.closeAfter(new FakeKubelet(dir.resolve("host"), clock)).start();

    launch(inContainer);

    assertThat(kubelet.awaitDraDriver(DRIVER, 1).get(0).toString())
        .startsWith(dir.resolve("host").toString());
    assertThat(prepare(claim("a", "d0")).getError()).isEmpty();
  }

  @Test
  void anIdleConnectionThatTheKubeletDropsChangesNothing() {
    kubelet.inject(KubeletFault.NEVER_WATCH_HEALTH);
    DraDriverManager manager = start(driver);
    Path socket = socket(manager);
    prepare(claim("a", "d0"));

    for (int round = 0; round < 5; round++) {
      kubelet.reconnectDraDriver(DRIVER);
      awaitConnected(manager);
      int listings = driver.listings.get();
      inTime(() -> assertThat(driver.listings).hasValueGreaterThan(listings));
      assertThat(manager.plugins().get(0).registered()).isTrue();
    }
    clock.advance(Duration.ofMinutes(31));

    assertThat(unprepare(ref("a", "uid-a"))).isEmpty();
    assertThat(socket(manager)).isEqualTo(socket);
    assertThat(kubelet.registrations()).hasSize(1);
  }

  @Test
  void aCleanExitRemovesTheSocketAndKeepsSlicesAndClaims() {
    DraDriverManager manager = start(driver);
    prepare(claim("a", "d0"));

    manager.close();

    assertThat(kubelet.pluginRegistryDir()).isEmptyDirectory();
    assertThat(published()).hasSize(4);
    assertThat(cdiFiles()).hasSize(1);
    assertThat(driver.released).isEmpty();
    kubelet.close();
    soon().until(() -> clock.pendingTimers() <= 1); // The kubelet's, for wiping the slices.
  }

  @Test
  void inARollingUpdateTheNewestPublishesAndEitherUnprepares() {
    DraDriverManager old = start(driver);
    Claim before = claim("before", "d0");
    prepare(before);
    RecordingDriver next = new RecordingDriver(DRIVER);
    next.devices = () -> devices(5);

    DraDriverManager rolledBack = start(next);
    Claim during = claim("during", "d4");
    prepare(during);
    unprepare(before);

    assertThat(next.calls).containsExactly("prepare during", "unprepare before");
    inTime(() -> assertThat(driver.listings).hasValueGreaterThan(3));
    assertThat(published()).hasSize(5);
    assertThat(writes()).hasSize(2);
    assertThat(old.health().ready()).isTrue();

    rolledBack.close();
    kubelet.awaitDraDriver(DRIVER, 1);
    inTime(() -> assertThat(published()).hasSize(4));
    unprepare(during);
    assertThat(driver.calls).containsExactly("prepare before", "unprepare during");
  }

  @Test
  void theOlderRestoresWipedSlicesWhileTheNewerCannot() throws IOException {
    start(driver);
    try (InstanceLock frozen =
        InstanceLock.newest(dir.resolve("state/.davit-dra-" + DRIVER + ".lock"))) {
      soon().until(frozen::tryAcquire);

      wipeSlices();

      soon().until(() -> published().size() == 4);
    }
  }

  @Test
  void closingLetsAPrepareThatIsUnderWayFinish() throws Exception {
    driver.onPrepare =
        claim -> {
          // Gives a close that does not wait the time to overtake.
          var _ =
              Uninterruptibles.awaitUninterruptibly(new CountDownLatch(1), Duration.ofMillis(300));
          return RecordingDriver.setsEnvironment(claim);
        };
    DraDriverManager manager = start(driver);
    // Not the fake kubelet's connection, which it drops the moment that the socket is gone.
    ManagedChannel channel =
        sandbox.closeAfter(ComponentRuntime.standalone("host")).transport().dial(socket(manager));
    sandbox.closeAfter(channel::shutdownNow);
    var answer =
        DRAPluginGrpc.newFutureStub(channel)
            .nodePrepareResources(
                NodePrepareResourcesRequest.newBuilder().addClaims(claim("a", "d0")).build());
    soon().until(() -> !driver.calls.isEmpty());

    manager.close();

    assertThat(answer.get().getClaimsOrThrow("uid-a").getDevicesList()).hasSize(1);
  }

  @Test
  void aDriverThatCannotListStillUnpreparesAndHarmsNoOther() {
    DraDriverManager first = start(driver);
    prepare(claim("a", "d0"));
    first.close();
    driver.devices =
        () -> {
          throw new IOException("bus error");
        };

    DraDriverManager manager = launch(builder(driver).add(new RecordingDriver("b.example.com")));
    awaitConnected(manager);

    assertThat(prepare(claim("b", "d1")).getError()).contains("cannot list devices: bus error");
    assertThat(unprepare(ref("a", "uid-a"))).isEmpty();
    soon().until(() -> published().size() == 8);
    soon()
        .untilAsserted(() -> assertThat(manager.plugins().get(1).problems()).isEqualTo(List.of()));
  }

  private static Path socket(DraDriverManager manager) {
    return manager.plugins().get(0).socket().orElseThrow();
  }
}
