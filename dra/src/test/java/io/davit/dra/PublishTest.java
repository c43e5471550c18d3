package io.davit.dra;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.dra.internal.slice.SlicePublisher;
import io.davit.proto.drahealth.HealthStatus;
import io.davit.skeleton.Health;
import io.davit.testkit.FakeApiServer;
import io.davit.testkit.KubeletVersion;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import tools.jackson.databind.node.ObjectNode;

class PublishTest extends Rig {
  @Test
  void publishesOwnedSlicesAndFollowsTheDevices() {
    api.put(
        SLICES,
        "{\"metadata\": {\"name\": \"other\"}, \"spec\": {\"driver\": \"other.example.com\", \"nodeName\": \"node-1\"}}");
    api.put(
        SLICES,
        "{\"metadata\": {\"name\": \"predecessor\"}, \"spec\": {\"driver\": \"dra.example.com\", \"nodeName\": \"node-1\", \"pool\": {\"name\": \"node-1\", \"generation\": 7}}}");
    driver.devices = () -> devices(150);

    start(driver);

    assertThat(published()).hasSize(150);
    assertThat(slices()).extracting(Rig::name).hasSize(4).contains("other");
    for (ObjectNode slice : slices().subList(0, 3)) {
      assertThat(slice.at("/spec/pool").toString())
          .isEqualTo("{\"name\":\"node-1\",\"generation\":8,\"resourceSliceCount\":3}");
      assertThat(slice.at("/metadata/ownerReferences/0/uid").asString()).isEqualTo("node-uid");
    }

    driver.devices = () -> devices(2);
    clock.advance(Duration.ofSeconds(5));

    soon().untilAsserted(() -> assertThat(published()).containsExactly("d0", "d1"));
    assertThat(slices().get(0).at("/spec/pool/generation").asInt()).isEqualTo(9);
    assertThat(meters.get("dra_slice_writes").tag("verb", "delete").counter().count()).isEqualTo(3);
  }

  @Test
  void anUnchangedPoolCausesNoWritesEvenAcrossARestart() {
    driver.devices =
        () ->
            List.of(
                DraDevice.of("d0")
                    .withAttribute("i", 1)
                    .withAttribute("b", false)
                    .withAttribute("s", "")
                    .withCapacity("memory", "1024Mi"));
    api.admit((request, slice) ->
        slice.withObject("/spec/devices/0/capacity/memory").put("value", "1Gi"));
    start(driver).close();
    start(driver);

    inTime(() -> assertThat(driver.listings).hasValueGreaterThan(5));

    assertThat(writes()).hasSize(1);
  }

  @Test
  void slicesDeletedJustAfterACreateOrAnUpdateComeBackWithNoTimer() {
    start(driver);
    wipeSlices();
    soon().until(() -> published().size() == 4);
    wipeSlices();
    soon().until(() -> published().size() == 4);
    driver.offer(() -> devices(5));
    soon().until(() -> published().size() == 5);
    wipeSlices();
    soon().until(() -> published().size() == 5);

    assertThat(slices().get(0).at("/spec/pool/generation").asInt()).isEqualTo(5);
  }

  @Test
  void aSliceDeletedBetweenOurReadAndOurWriteComesBack() {
    start(driver);
    api.intercept(request -> {
      if (request.is("update", SLICES)) {
        wipeSlices();
      }
    });

    driver.offer(() -> devices(5));

    soon().until(() -> published().size() == 5);
  }

  @Test
  void slicesDeletedOrEditedWhileTheWatchIsDownOrSilentComeBack() {
    start(driver);
    soon().until(() -> !api.watches().isEmpty());
    api.silenceWatches();
    wipeSlices();
    soon()
        .until(() -> {
          clock.advance(Duration.ofSeconds(10));
          return published().size() == 4;
        });

    api.refuse(request -> request.is("watch", SLICES), 500);
    api.endWatches();
    ObjectNode edited = slices().get(0);
    edited.withArray("/spec/devices").remove(0);
    api.put(SLICES, edited);

    inTime(() -> assertThat(published()).hasSize(4));
  }

  @Test
  void aFightOverTheSlicesIsBoundedAndNamed() {
    AtomicInteger creates = new AtomicInteger();
    FakeApiServer.Fault fight =
        api.refuse(request -> request.is("create", SLICES) && creates.incrementAndGet() > 0, 409);
    DraDriverManager manager = launch(builder(driver));

    soon().until(() -> manager.health().problems().toString().contains("keeps changing"));
    assertThat(creates).hasValue(SlicePublisher.BURST);
    fight.close();

    inTime(() -> assertThat(manager.health().ready()).isTrue());
  }

  @Test
  void aServerThatAltersDevicesIsNamedAndNotFought() {
    api.admit((request, slice) -> slice.withArray("/spec/devices").remove(0));

    DraDriverManager manager = launch(builder(driver));

    soon().until(() -> manager.health().problems().toString().contains("altered the devices"));
    assertThat(manager.health().ready()).isFalse();
  }

  @Test
  void aBadListIsNamedAndThePublishedSlicesStay() {
    DraDriverManager manager = start(driver);

    driver.offer(() -> List.of(DraDevice.of("Bad_Name")));

    soon().until(() -> !manager.health().ready());
    assertThat(manager.health().problems().toString()).contains("\"Bad_Name\" must be 1 to 63");
    soon().until(() -> kubelet.draHealth(DRIVER).get("node-1/d0") == HealthStatus.UNKNOWN);
    assertThat(writes()).hasSize(1);
    wipeSlices();
    soon().until(() -> published().size() == 4);

    driver.offer(() -> devices(4));

    soon().until(() -> manager.health().ready());
    soon().until(() -> kubelet.draHealth(DRIVER).get("node-1/d0") == HealthStatus.HEALTHY);
  }

  @Test
  void anUnhealthyDeviceIsTaintedAndHealthIsRepeatedBeforeItExpires() {
    launch(builder(driver).pollInterval(Duration.ofHours(1)));
    soon().until(() -> kubelet.draHealth(DRIVER).size() == 4);

    driver.offer(() ->
        List.of(DraDevice.of("d0"), DraDevice.of("d1").withHealth(Health.UNHEALTHY, "too hot")));

    soon().untilAsserted(() -> assertThat(published()).containsExactly("d0", "d1"));
    assertThat(slices().getFirst().findValuesAsString("key"))
        .containsExactly(DRIVER + "/unhealthy");
    assertThat(slices().getFirst().at("/spec/devices/1/taints/0/effect").asString())
        .isEqualTo("NoSchedule");
    soon().until(() -> "too hot".equals(kubelet.draHealthMessages(DRIVER).get("node-1/d1")));
    Map<String, HealthStatus> expected =
        Map.of("node-1/d0", HealthStatus.HEALTHY, "node-1/d1", HealthStatus.UNHEALTHY);
    soon()
        .untilAsserted(() -> assertThat(kubelet.draHealth(DRIVER)).containsAllEntriesOf(expected));
    clock.advance(Duration.ofSeconds(31));
    soon()
        .untilAsserted(() -> assertThat(kubelet.draHealth(DRIVER)).containsAllEntriesOf(expected));
    assertThat(meters.get("dra_devices").tag("health", "unhealthy").gauge().value()).isEqualTo(1);
  }

  @Test
  void anOlderKubeletGetsHealthToo() {
    kubelet.behaveAs(KubeletVersion.V1_34);

    start(driver);

    soon().until(() -> kubelet.draHealth(DRIVER).get("node-1/d0") == HealthStatus.HEALTHY);
  }

  @Test
  void aTaintKeepsItsTimeWhenItsSliceIsRewritten() {
    DraDevice tainted =
        DraDevice.of("d0").withTaint("example.com/old", "x", TaintEffect.NO_EXECUTE);
    driver.devices = () -> List.of(tainted);
    start(driver).close();
    ObjectNode slice = slices().getFirst();
    slice.withObject("/spec/devices/0/taints/0").put("timeAdded", "2020-01-01T00:00:00Z");
    api.put(SLICES, slice);
    driver.devices = () -> List.of(tainted, DraDevice.of("d1"));

    start(driver);

    assertThat(published()).hasSize(2);
    assertThat(slices().getFirst().findValuesAsString("timeAdded"))
        .containsExactly("2020-01-01T00:00:00Z");
  }

  @Test
  void aMissingApiOrPermissionIsNamedInHealthUntilItIsThere() {
    FakeApiServer.Fault fault =
        api.refuse(request -> request.path().contains("resource.k8s.io"), 404);
    DraDriverManager manager = launch(builder(driver));
    awaitProblem(manager, "does not serve resource.k8s.io/v1");

    for (String missing : List.of("list resourceslices", "get nodes", "create resourceslices")) {
      FakeApiServer.Fault next =
          api.refuse(request -> missing.equals(request.verb() + " " + request.resource()), 403);
      fault.close();
      fault = next;
      awaitProblem(manager, "permission \"" + missing.replace(" ", "\" on \""));
    }
    fault.close();

    inTime(() -> assertThat(manager.health().ready()).isTrue());
  }

  @Test
  void aMissingPermissionForClaimsIsNamedBeforeAnyPodNeedsIt() {
    FakeApiServer.Fault fault = api.refuse(request -> request.is("get", CLAIMS), 403);
    DraDriverManager manager = launch(builder(driver));

    awaitProblem(manager, "permission \"get\" on \"resourceclaims\"");
    fault.close();

    inTime(() -> assertThat(manager.health().ready()).isTrue());
  }

  private void awaitProblem(DraDriverManager manager, String text) {
    inTime(() -> assertThat(manager.health().problems().toString()).contains(text));
    assertThat(manager.health().ready()).isFalse();
    assertThat(manager.health().live()).isTrue();
  }
}
