package io.davit.dra;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.dra.internal.claim.ClaimReleaser;
import io.davit.proto.dra.Claim;
import io.davit.testkit.FakeApiServer;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;

class OrphanTest extends Rig {
  @Test
  void orphansAreReportedByUidAndReleasedAfterAGracePeriod() throws IOException {
    DraDriverManager first = start(driver);
    prepareAll(
        claim("deleted", "d0"), claim("kept", "d1"), claim("replaced", "d2"), claim("freed", "d3"));
    first.close();
    api.delete(CLAIMS, "ns", "deleted");
    claimWith("replaced", "uid-new", "{'results': [" + result("req", "d2") + "]}");
    claim("freed");

    DraDriverManager manager = start(driver);

    soon().until(() -> orphans(manager).size() >= 3);
    assertThat(orphans(manager).get(0)).contains("(UID uid-deleted) is orphaned");
    assertThat(driver.released).isEmpty();
    clock.advance(ClaimReleaser.GRACE);
    soon().until(() -> orphans(manager).isEmpty());
    assertThat(driver.released)
        .extracting(HeldClaim::name)
        .containsExactlyInAnyOrder("deleted", "freed", "replaced");
    assertThat(manager.heldClaims(DRIVER)).extracting(HeldClaim::name).containsExactly("kept");
    assertThat(cdiFiles()).hasSize(1);
    soon().until(() -> meters.get("dra_orphans_released").counter().count() == 3);
  }

  @Test
  void notKnowingIsNeverTakenForGone() {
    DraDriverManager manager = launch(builder(driver).orphanCheckInterval(Duration.ofSeconds(5)));
    awaitConnected(manager);
    prepare(claim("a", "d0"));

    // The 404 is that of a server which does not serve the group.
    for (int code : List.of(503, 403, 404)) {
      api.clearRequests();
      try (FakeApiServer.Fault fault = api.refuse(request -> request.name().equals("a"), code)) {
        inTime(() ->
            assertThat(api.requests()).filteredOn(r -> r.name().equals("a")).hasSizeGreaterThan(2));
        assertThat(manager.health().problems()).noneMatch(problem -> problem.contains("orphaned"));
      }
    }

    assertThat(driver.calls).containsExactly("prepare a");
  }

  @Test
  void aReleaseThatFailsStaysInHealthAndIsRepeated() {
    DraDriverManager manager = start(driver);
    prepare(claim("a", "d0"));
    api.delete(CLAIMS, "ns", "a");
    driver.onUnprepare =
        claim -> {
          throw new IllegalStateException("device is busy");
        };
    clock.advance(Duration.ofMinutes(10));

    inTime(() ->
        assertThat(manager.health().problems().toString()).contains("uid-a", "device is busy"));
    assertThat(prepare(claim("b", "d0")).getError()).contains("still held by claim ns/a");
    driver.onUnprepare = claim -> {};

    inTime(() -> assertThat(manager.heldClaims(DRIVER)).isEmpty());
  }

  @Test
  void anInstanceKnowsAtOnceWhichDevicesAnotherHasHandedOut() {
    start(driver);
    prepare(claim("first", "d1"));
    DraDriverManager rolledBack = start(new RecordingDriver(DRIVER));
    prepare(claim("old", "d0"));
    rolledBack.close();
    kubelet.awaitDraDriver(DRIVER, 1);
    api.delete(CLAIMS, "ns", "old");

    prepareOnceTheOrphanHasWaited(claim("new", "d0"));

    assertThat(driver.calls).containsExactly("prepare first", "unprepare old", "prepare new");
  }

  @Test
  void anOrphanThatWasHalfReleasedIsPreparedAnewIfItGetsItsDeviceBack() {
    start(driver);
    prepare(claim("a", "d0"));
    claim("a");
    driver.onUnprepare =
        claim -> {
          throw new IllegalStateException("device is busy");
        };
    assertThat(prepare(claim("b", "d0")).getError()).contains("still held by claim ns/a");
    inTime(() -> assertThat(driver.calls).contains("unprepare a"));

    assertThat(prepare(claim("a", "d0")).getError()).isEmpty();

    assertThat(driver.calls).containsExactly("prepare a", "unprepare a", "prepare a");
  }

  @Test
  void anOrphanIsReleasedBeforeItsDeviceGoesToTheNextClaim() {
    DraDriverManager first = start(driver);
    prepare(claim("old", "d0"));
    first.close();
    api.delete(CLAIMS, "ns", "old");
    start(driver);

    prepareOnceTheOrphanHasWaited(claim("new", "d0"));

    assertThat(driver.calls).containsExactly("prepare old", "unprepare old", "prepare new");
  }

  private void prepareOnceTheOrphanHasWaited(Claim claim) {
    assertThat(prepare(claim).getError()).contains("the kubelet has yet to unprepare");
    clock.advance(ClaimReleaser.GRACE);
    assertThat(prepare(claim).getError()).isEmpty();
  }

  private static List<String> orphans(DraDriverManager manager) {
    return manager.health().problems().stream().filter(text -> text.contains("orphaned")).toList();
  }
}
