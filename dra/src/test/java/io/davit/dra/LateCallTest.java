package io.davit.dra;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import com.google.common.util.concurrent.Uninterruptibles;
import io.davit.core.CheckpointStore;
import io.davit.proto.dra.Claim;
import io.davit.proto.dra.DRAPluginGrpc;
import io.davit.proto.dra.NodePrepareResourcesRequest;
import io.davit.testkit.FakeApiServer;
import io.grpc.Context;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Calls that outlast the kubelet's patience. */
class LateCallTest extends Rig {
  private final CountDownLatch finish = new CountDownLatch(1);

  @Override
  DraDriverManager.Builder builder(DraDriver first) {
    return withDefaultTimeout(first);
  }

  @BeforeEach
  void theClaimNamedSlowIgnoresInterrupts() {
    driver.onPrepare =
        claim -> {
          if (claim.name().startsWith("slow")) {
            Uninterruptibles.awaitUninterruptibly(finish);
          }
          return RecordingDriver.setsEnvironment(claim);
        };
  }

  @AfterEach
  void letItFinish() {
    finish.countDown();
  }

  @Test
  void aLatePrepareDoesNotOutliveItsUnprepareEvenThroughAnotherInstance() throws IOException {
    DraDriverManager first = start(driver);
    Claim slow = timeOut(claim("slow", "d0"));
    RecordingDriver successor = new RecordingDriver(DRIVER);
    start(successor);

    var unprepared = inBackground(() -> unprepare(slow));
    CheckpointStore store = CheckpointStore.open(dir.resolve("state"));
    String release = "dra/" + DRIVER + "/release/uid-slow";
    // Under its lock, since the deadline's interrupt would undo a write that is still syncing.
    soon().until(() -> store.locked(release, () -> store.read(release, 1).isPresent()));
    clock.advance(Duration.ofSeconds(41));
    assertThat(unprepared.join()).contains("did not return within 40s");
    finish.countDown();

    soon().until(() -> store.names("").isEmpty());
    assertThat(first.heldClaims(DRIVER)).isEmpty();
    assertThat(driver.calls).containsExactly("prepare slow", "unprepare slow");
    assertThat(successor.calls).isEmpty();
    assertThat(cdiFiles()).isEmpty();
  }

  @Test
  void aHungClaimHoldsUpNoOtherAndCountsOnceItReturns() {
    DraDriverManager manager = start(driver);
    Claim slow = timeOut(claim("slow", "d0"));

    assertThat(prepare(claim("quick", "d1")).getError()).isEmpty();
    assertThat(manager.health().problems())
        .anyMatch(problem -> problem.contains("stuck in 1 of its 16"));
    finish.countDown();

    assertThat(prepare(slow).getDevicesList()).hasSize(1);
    assertThat(driver.calls).containsExactly("prepare slow", "prepare quick");
  }

  @Test
  void manyPodsThatShareOneSlowClaimHoldUpNoOther() {
    start(driver);
    Claim slow = claim("slow", "d0");
    var stub = DRAPluginGrpc.newFutureStub(kubelet.draPlugin(DRIVER).getChannel());
    var request = NodePrepareResourcesRequest.newBuilder().addClaims(slow).build();
    var sharers =
        IntStream.range(0, 2 * DraService.CLAIM_THREADS)
            .mapToObj(i -> stub.nodePrepareResources(request))
            .toList();
    soon().until(() -> driver.calls.contains("prepare slow"));

    assertThat(prepare(claim("quick", "d1")).getError()).isEmpty();

    finish.countDown();
    assertThat(sharers)
        .allSatisfy(call ->
            assertThat(call.get().getClaimsOrThrow("uid-slow").getDevicesList()).hasSize(1));
    assertThat(driver.calls).containsExactly("prepare slow", "prepare quick");
  }

  @Test
  void aPrepareThatTheKubeletGaveUpDoesNotBegin() throws IOException {
    DraDriverManager manager = start(driver);
    Claim claim = claim("a", "d0");
    try (FakeApiServer.Fault held = api.hold(request -> request.name().equals("a"));
        Context.CancellableContext call = Context.current().withCancellation()) {
      var _ = inBackground(() -> catchThrowable(() -> call.call(() -> prepare(claim))));
      soon().until(() -> api.requests().stream().anyMatch(request -> request.name().equals("a")));
      call.cancel(null);
      // A later call on the same connection shows that the cancellation has arrived.
      prepareAll();
    }

    soon().until(() -> meters.find("dra_claim_call_cost").summary() != null);
    assertThat(driver.calls).isEmpty();
    assertThat(manager.heldClaims(DRIVER)).isEmpty();
  }

  @Test
  void claimsPastTheThreadLimitWaitTheirTurnAndAllThreadsStuckIsFatal() {
    driver.devices = () -> devices(17);
    DraDriverManager manager = start(driver);
    Claim[] claims =
        IntStream.range(0, 17).mapToObj(i -> claim("slow" + i, "d" + i)).toArray(Claim[]::new);

    var results = inBackground(() -> prepareAll(claims));
    soon().until(() -> driver.calls.size() >= DraService.CLAIM_THREADS);
    // A later call on the same connection shows that the last claim has been given its deadline.
    prepareAll();
    clock.advance(Duration.ofSeconds(41));

    assertThat(results.join().values())
        .hasSize(17)
        .allMatch(result -> result.getError().contains("within 40s"));
    assertThat(driver.calls).hasSize(DraService.CLAIM_THREADS);
    assertThat(manager.health().live()).isFalse();
    finish.countDown();
    soon().until(() -> manager.health().live());
  }

  @Test
  void anUnprepareThatTheKubeletGaveUpDoesNotUndoALaterPrepare() throws Exception {
    DraDriverManager manager = start(driver);
    Claim claim = claim("a", "d0");
    prepare(claim);
    CheckpointStore store = CheckpointStore.open(dir.resolve("state"));
    String release = "dra/" + DRIVER + "/release/uid-a";

    // Stands for a prepare that gets the claim's lock first, and withdraws the release.
    store.locked(
        "dra/" + DRIVER + "/lock/uid-a",
        () -> {
          try (Context.CancellableContext call = Context.current().withCancellation()) {
            var _ = inBackground(() -> catchThrowable(() -> call.call(() -> unprepare(claim))));
            soon().until(() -> store.read(release, 1).isPresent());
          }
          prepareAll();
          return store.delete(release);
        });

    soon()
        .until(() -> meters.find("dra_claim_call_cost").tag("call", "unprepare").summary() != null);
    assertThat(manager.heldClaims(DRIVER)).hasSize(1);
    assertThat(driver.calls).containsExactly("prepare a");
  }

  private Claim timeOut(Claim claim) {
    var prepared = inBackground(() -> prepare(claim));
    soon().until(() -> driver.calls.contains("prepare " + claim.getName()));
    clock.advance(Duration.ofSeconds(41));
    assertThat(prepared.join().getError()).contains("did not return within 40s");
    return claim;
  }
}
