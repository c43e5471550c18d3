package io.davit.dra;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import io.davit.core.CheckpointStore;
import io.davit.proto.dra.Claim;
import io.davit.proto.dra.Device;
import io.davit.skeleton.CdiEdits;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.Test;

class PrepareTest extends Rig {
  private static final String CDI_FILE = "k8s.dra.example.com-claim_uid-a.json";

  @Test
  void preparesAndUnpreparesOnceHoweverOftenAsked() throws IOException {
    DraDriverManager manager = start(driver);
    Claim claim = claim("a", "d1");

    List<Device> devices = kubelet.prepare("pod", DRIVER, claim).get("uid-a");

    assertThat(devices)
        .containsExactly(
            Device.newBuilder()
                .setPoolName(NODE)
                .setDeviceName("d1")
                .addRequestNames("req")
                .addCdiDeviceIds("k8s.dra.example.com/claim=d0-d1-uid-a")
                .build());
    assertThat(dir.resolve("cdi/" + CDI_FILE)).content().contains("d0-d1-uid-a", "DEVICE=d1");
    assertThat(prepare(claim).getDevicesList()).isEqualTo(devices);

    kubelet.deletePod("pod");

    assertThat(unprepare(claim)).isEmpty();
    assertThat(unprepare(ref("never", "uid-never"))).isEmpty();
    assertThat(driver.calls).containsExactly("prepare a", "unprepare a");
    assertThat(driver.released)
        .containsExactly(HeldClaim.of("ns", "a", "uid-a", AllocatedDevice.of("d1", "req")));
    assertThat(cdiFiles()).isEmpty();
    assertThat(manager.heldClaims(DRIVER)).isEmpty();
    assertThat(CheckpointStore.open(dir.resolve("state")).names("")).isEmpty();
    assertThat(
            meters
                .get("dra_claim_call_cost")
                .tags("call", "prepare", "result", "ok")
                .summary()
                .count())
        .isEqualTo(2);
  }

  @Test
  void theDriverSeesItsOwnDevicesWithTheirConfiguration() {
    AtomicReference<DraClaim> seen = new AtomicReference<>();
    driver.onPrepare =
        claim -> {
          seen.set(claim);
          return Preparation.none()
              .withCommonEdits(CdiEdits.none().withEnv("ALL", "1"))
              .withCdiDevice(claim.devices().get(0), "example.com/gpu=0");
        };
    start(driver);
    Claim claim =
        claimWith(
            "a",
            "uid-a",
            """
            {'results': [%s,
              {'request': 'nic', 'driver': 'other.example.com', 'pool': 'node-1', 'device': 'x'},
              {'request': 'mon', 'driver': 'dra.example.com', 'pool': 'node-1', 'device': 'd0', 'adminAccess': true}],
             'config': [
              {'source': 'FromClaim', 'requests': ['gpu'], 'opaque': {'driver': 'dra.example.com', 'parameters': {'n': 2}}},
              {'source': 'FromClaim', 'requests': ['gpu/small'], 'opaque': {'driver': 'dra.example.com', 'parameters': {'n': 3}}},
              {'source': 'FromClaim', 'opaque': {'driver': 'other.example.com', 'parameters': {'n': 4}}},
              {'source': 'FromClass', 'opaque': {'driver': 'dra.example.com', 'parameters': {'n': 1}}}]}
            """
                .formatted(result("gpu/large", "d0")));

    List<Device> devices = prepare(claim).getDevicesList();

    assertThat(seen.get().devices())
        .extracting(
            AllocatedDevice::name,
            AllocatedDevice::request,
            AllocatedDevice::adminAccess,
            AllocatedDevice::configs)
        .containsExactly(
            tuple("d0", "gpu/large", false, List.of(Map.of("n", 1), Map.of("n", 2))),
            tuple("d0", "mon", true, List.of(Map.of("n", 1))));
    assertThat(seen.get().resource().getStatus().getAllocation().getDevices().getResults())
        .hasSize(3);
    String common = "k8s.dra.example.com/claim=common-uid-a";
    assertThat(devices)
        .extracting(
            device -> device.getRequestNames(0),
            device -> List.copyOf(device.getCdiDeviceIdsList()))
        .containsExactly(
            tuple("gpu", List.of("example.com/gpu=0", common)), tuple("mon", List.of(common)));
  }

  @Test
  void eachClaimGetsItsOwnResultOrError() {
    driver.onPrepare =
        claim ->
            switch (claim.name()) {
              case "throws" -> throw new LinkageError("no library");
              case "null" -> null;
              case "foreign" ->
                  Preparation.none().withEdits(AllocatedDevice.of("d9", "req"), CdiEdits.none());
              default -> Preparation.none();
            };
    start(driver);
    claim("replaced", "d0");

    var results =
        prepareAll(
            claim("throws", "d1"),
            claim("null", "d2"),
            claim("foreign", "d3"),
            ref("absent", "uid-absent"),
            ref("replaced", "uid-old"),
            claim("unallocated"),
            claim("unlisted", "d7"),
            ref("good", "../uid"),
            claim("good", "d0"),
            ref("good", "uid-good"));

    assertThat(results).hasSize(9);
    assertThat(results.get("uid-good").getError()).isEmpty();
    assertThat(results.get("uid-good").getDevices(0).getCdiDeviceIdsList()).isEmpty();
    Map.of(
            "uid-throws", "no library",
            "uid-null", "prepare returned null",
            "uid-foreign", "not one of the claim's",
            "uid-absent", "no longer exists",
            "uid-old", "replaced by one with UID uid-replaced",
            "uid-unallocated", "not allocated",
            "uid-unlisted", "\"d7\" is not one that the driver lists",
            "../uid", "must be 1 to 64")
        .forEach((uid, error) -> assertThat(results.get(uid).getError()).contains(error));
    assertThat(cdiFiles()).isEmpty();
  }

  @Test
  void aRestartRestoresClaimsWithNoCallEvenWithTheApiServerDown() throws IOException {
    DraDriverManager first = start(driver);
    Claim claim = claim("a", "d1");
    var before = prepare(claim);
    first.close();

    DraDriverManager second = start(driver);

    assertThat(second.heldClaims(DRIVER)).extracting(HeldClaim::uid).containsExactly("uid-a");
    assertThat(prepare(claim)).isEqualTo(before);
    api.refuse(request -> true, 503);
    assertThat(prepare(claim)).isEqualTo(before);
    assertThat(prepare(claim("b", "d2")).getError()).contains("503");
    api.stop();
    assertThat(unprepare(claim)).isEmpty();
    assertThat(driver.calls).containsExactly("prepare a", "unprepare a");
  }

  @Test
  void afterARebootPrepareReallyRunsAndTheCdiFileIsRewritten() throws IOException {
    DraDriverManager first = start(driver);
    Claim claim = claim("a", "d1");
    Claim ended = claim("b", "d2");
    prepareAll(claim, ended);
    first.close();
    CheckpointStore store = CheckpointStore.open(dir.resolve("state"));
    for (String name : store.names("")) {
      store.withBootId("earlier").write(name, 1, store.read(name, 1).orElseThrow().payload());
    }
    Files.writeString(dir.resolve("cdi/" + CDI_FILE), "stale");
    driver.calls.clear();

    start(driver);
    prepare(claim);
    prepare(claim);
    unprepare(ended);

    assertThat(driver.calls).containsExactly("prepare a", "unprepare b");
    assertThat(dir.resolve("cdi/" + CDI_FILE)).content().contains("DEVICE=d1");
  }

  @Test
  void aLostCdiFileOrAnotherAllocationIsPreparedAgain() throws IOException {
    start(driver);
    prepare(claim("a", "d1"));
    Files.delete(dir.resolve("cdi/" + CDI_FILE));

    prepare(ref("a", "uid-a"));
    assertThat(cdiFiles()).containsExactly(CDI_FILE);
    assertThat(prepare(claim("a", "d2")).getDevices(0).getDeviceName()).isEqualTo("d2");

    assertThat(driver.calls).containsExactly("prepare a", "prepare a", "unprepare a", "prepare a");
    assertThat(driver.released.get(0).devices()).containsExactly("d1");
  }

  @Test
  void aFailedPrepareIsUndoneAndAFailedUnprepareIsNotTakenForPrepared() throws IOException {
    DraDriverManager manager = start(driver);
    Claim claim = claim("a", "d1");
    Path blocker = Files.createFile(dir.resolve("cdi"));
    assertThat(prepare(claim).getError()).contains(blocker.toString());
    Files.delete(blocker);
    assertThat(unprepare(claim)).isEmpty();
    prepare(claim);
    driver.onUnprepare =
        held -> {
          throw new IllegalStateException("device is busy");
        };

    assertThat(unprepare(claim)).isEqualTo("device is busy");
    assertThat(manager.heldClaims(DRIVER)).hasSize(1);
    assertThat(prepare(claim).getError()).isEmpty();
    assertThat(prepare(claim).getError()).isEmpty();

    assertThat(driver.calls)
        .containsExactly("prepare a", "unprepare a", "prepare a", "unprepare a", "prepare a");
  }

  @Test
  void aClaimWhoseRecordWasDamagedIsStillUnprepared() throws IOException {
    start(driver);
    Claim claim = claim("a", "d1");
    prepare(claim);
    try (var records = Files.newDirectoryStream(dir.resolve("state"), "*.ckpt")) {
      Files.writeString(records.iterator().next(), "damaged");
    }

    assertThat(unprepare(claim)).isEmpty();

    assertThat(driver.calls).containsExactly("prepare a", "unprepare a");
    assertThat(cdiFiles()).isEmpty();
  }

  @Test
  void opensARecordOfTheFirstFormatAndLeavesANewerOneAlone() throws IOException {
    CheckpointStore store = CheckpointStore.open(dir.resolve("state"));
    try (var fixture = getClass().getResourceAsStream("claim-v1.json")) {
      store.write("dra/" + DRIVER + "/claim/uid-a", 1, fixture.readAllBytes());
    }
    store.write("dra/" + DRIVER + "/claim/uid-b", 2, new byte[1]);

    DraDriverManager manager = start(driver);

    assertThat(manager.heldClaims(DRIVER))
        .containsExactly(HeldClaim.of("ns", "a", "uid-a", AllocatedDevice.of("d1", "req")));
    assertThat(prepare(claim("a", "d1")).getDevices(0).getCdiDeviceIdsList())
        .containsExactly("example.com/gpu=1");
    assertThat(unprepare(ref("b", "uid-b"))).contains("run the newer program");
    assertThat(driver.calls).isEmpty();
  }
}
