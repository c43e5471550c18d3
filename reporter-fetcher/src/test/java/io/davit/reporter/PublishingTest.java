package io.davit.reporter;

import static io.davit.proto.reporter.FieldType.Spec;
import static io.davit.proto.reporter.FieldType.Status;
import static io.davit.reporter.Json.json;
import static io.davit.skeleton.NodeResource.QosLevel.RECLAIMED_CORES;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.davit.core.CheckpointStore;
import io.davit.core.ComponentHealth;
import io.davit.proto.reporter.ReportContent;
import io.davit.skeleton.NodeResource.Resources;
import io.davit.skeleton.NodeResource.Taint;
import io.davit.skeleton.Reports;
import io.davit.testkit.ApiRequest;
import io.davit.testkit.FakeApiServer;
import java.io.File;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;

class PublishingTest extends PublishingRig {
  private static final String LABELS = "/metadata/labels";

  private static ReportContent capacity(String resource, String amount) {
    return Reports.nodeResources(Resources.of(Map.of(), Map.of(resource, amount)));
  }

  @Test
  void createsTheObjectAndMergesEveryPluginsFields() throws Exception {
    start(builder().defaultLabel("zone", "z1").defaultLabel("a", "default"));
    awaitStored(LABELS, "{'zone':'z1','a':'default'}");
    plugin("a", label("a", "1"), capacity("cpu", "4"));
    plugin("b", label("b", "2"), capacity("gpu", "1"), field(Status, "TopologyPolicy", "'None'"));
    awaitStored(LABELS, "{'zone':'z1','a':'1','b':'2'}");
    awaitStored(
        "/status", "{'resources':{'capacity':{'cpu':'4','gpu':'1'}},'topologyPolicy':'None'}");
    eventually(() -> assertThat(manager.nodeResource()).map(Json::json).contains(stored("")));
    eventually(() -> assertThat(manager.health().ready()).isTrue());
    withTimeStill(() -> {
      assertThat(
              count(
                  "reporter_update",
                  "reporterName",
                  "cnr-reporter",
                  "field",
                  "status",
                  "status",
                  "success"))
          .isPositive();
      assertThat(meters.getMeters())
          .extracting(meter -> meter.getId().getName())
          .contains(
              "refresh_cnr_cost",
              "update_cnr_cost",
              "update_cnr_spec_metadata_cost",
              "update_cnr_status_cost");
    });
  }

  @Test
  void withdrawsADepartedPluginsFieldsAndNothingOfOtherWriters() throws Exception {
    String theirs =
        """
        {'metadata':{'name':'n','labels':{'x':'1'},'annotations':{'x':'1'},'finalizers':['x']},
         'spec':{'future':1},'status':{'conditions':[{'type':'X','status':'True'}]}}\
        """;
    server.put(CNRS, Json.text(theirs));
    start(builder());
    RawReporter plugin =
        plugin(
            "p",
            label("a", "1"),
            Reports.nodeResourceAnnotations(Map.of("a", "1")),
            Reports.nodeResourceFinalizers(List.of("a")),
            field(Spec, "NodeResourceProperties", "[{'propertyName':'a'}]"),
            capacity("cpu", "4"));
    awaitStored("/status/resources", "{'capacity':{'cpu':'4'}}");
    awaitStored(LABELS, "{'x':'1','a':'1'}");
    awaitStored("/metadata/finalizers", "['x','a']");
    plugin.close();
    awaitStopped("p");
    clock.advance(GRACE);
    for (String part :
        List.of("/status", "/spec", LABELS, "/metadata/annotations", "/metadata/finalizers")) {
      awaitStored(part, json(theirs).at(part).toString());
    }
  }

  @Test
  void anEmptyValueClearsAField() throws Exception {
    server.put(CNRS, Json.text("{'metadata':{'name':'n'},'status':{'conditions':[{'type':'X'}]}}"));
    start(builder());
    plugin("p", field(Status, "Conditions", "null"));
    awaitEmpty("/status/conditions");
  }

  @Test
  void ownershipSurvivesARestartEvenIfTheReportsDoNot() throws Exception {
    start(builder());
    RawReporter plugin = plugin("p", label("a", "1"), capacity("cpu", "4"));
    awaitStored("/status/resources", "{'capacity':{'cpu':'4'}}");
    manager.close();
    plugin.close();
    edit(cnr -> cnr.withObject(LABELS).put("x", "1"));
    assertThat(CheckpointStore.open(dir.resolve("s")).delete("report/p")).isTrue();
    start(builder());
    awaitStored(LABELS, "{'x':'1'}");
    awaitEmpty("/status/resources");
  }

  @Test
  void aRestartDoesNotGoBackToCheckpointedValues() throws Exception {
    start(builder());
    plugin("p", label("a", "new"));
    awaitStored(LABELS, "{'a':'new'}");
    manager.close();
    CheckpointStore.open(dir.resolve("s"))
        .write("report/p", 1, RawReporter.report(label("a", "old")).toByteArray());
    server.clearRequests();
    start(builder());
    withTimeStill(() ->
        assertThat(manager.endpoint("p").flatMap(Endpoint::cache))
            .contains(RawReporter.report(label("a", "new"))));
    eventually(() -> assertThat(manager.health().ready()).isTrue());
    assertThat(writes()).isEmpty();
  }

  @Test
  void undoesChangesToItsFieldsAndRecreatesADeletedObject() throws Exception {
    start(builder());
    plugin("p", label("a", "1"), capacity("cpu", "4"));
    awaitStored("/status/resources", "{'capacity':{'cpu':'4'}}");
    eventually(() -> assertThat(server.watches()).isNotEmpty());
    edit(cnr -> cnr.withObject(LABELS).put("a", "2"));
    awaitStored(LABELS, "{'a':'1'}");
    assertThat(server.delete(CNRS, "", "n")).isTrue();
    awaitStored("/status/resources", "{'capacity':{'cpu':'4'}}");
    awaitStored(LABELS, "{'a':'1'}");
  }

  @Test
  void writesNothingWhenNothingChangedEvenIfTheServerPrunes() throws Exception {
    closing(
        server.admit((request, cnr) ->
            cnr.at("/spec/taints").forEach(t -> t.asObject().remove("qosLevel"))));
    start(builder());
    ReportContent taint = Reports.nodeResourceTaints(List.of(Taint.of("k", "e", RECLAIMED_CORES)));
    RawReporter plugin = plugin("p", taint, label("a", "1"));
    awaitStored("/spec/taints", "[{'key':'k','effect':'e'}]");
    server.clearRequests();
    plugin.send(label("a", "1"), taint, capacity("cpu", "4"));
    awaitStored("/status/resources", "{'capacity':{'cpu':'4'}}");
    assertThat(writes()).extracting(ApiRequest::subresource).containsExactly("status");
    plugin.send();
    awaitEmpty("/spec/taints");
  }

  @Test
  void doesNotLoseATaintThatAnotherWriterAddsAtTheSameMoment() throws Exception {
    AtomicBoolean raced = new AtomicBoolean();
    closing(
        server.intercept(request -> {
          if (request.is("patch", CNRS) && !raced.getAndSet(true)) {
            edit(cnr -> cnr.set("spec", json("{'taints':[{'key':'theirs'}]}")));
          }
        }));
    start(builder());
    plugin("p", field(Spec, "Taints", "[{'key':'ours'}]"));
    awaitStored("/spec/taints", "[{'key':'ours'},{'key':'theirs'}]");
    assertThat(count("reporter_update_retry")).isOne();
  }

  @Test
  void catchesUpAfterAnOutage() throws Exception {
    start(builder());
    RawReporter plugin = plugin("p", label("a", "1"));
    awaitStored(LABELS, "{'a':'1'}");
    server.stop();
    plugin.send(label("b", "2"));
    eventually(() -> assertThat(count("reporter_plugin_sync_push_failed")).isPositive());
    eventually(
        () -> assertThat(count("reporter_plugin_lw_push_failed", "plugin", "p")).isPositive());
    assertThat(count("reporter_update_get_failed")).isPositive();
    assertThat(count("reporter_update_failed")).isPositive();
    assertThat(manager.health().ready()).isFalse();
    assertThat(manager.health().live()).isTrue();
    server.resume();
    awaitStored(LABELS, "{'b':'2'}");
    eventually(() -> assertThat(manager.health().problems()).isEmpty());
  }

  @Test
  void closingDoesNotWaitForASilentServer() {
    FakeApiServer.Fault held = closing(server.hold(ApiRequest::isWrite));
    start(builder());
    eventually(() -> assertThat(writes()).hasSize(1));
    manager.close();
    held.close();
    assertThat(writes()).hasSize(1);
    assertThat(count("reporter_update_failed")).isZero();
  }

  @Test
  void manyBusyPluginsCostABoundedNumberOfWritesAndNoThreads() throws Exception {
    start(builder());
    long began = clock.nanoTime();
    List<RawReporter> plugins = new ArrayList<>();
    for (int i = 0; i < 40; i++) {
      plugins.add(plugin("p" + i));
    }
    for (int round = 0; round < 30; round++) {
      for (int i = 0; i < plugins.size(); i++) {
        plugins.get(i).send(label("p" + i, "r" + round));
      }
      awaitCached("p39", label("p39", "r" + round));
    }
    eventually(() -> assertThat(stored(LABELS)).hasSize(40).containsOnly(json("'r29'")));
    long seconds = Duration.ofNanos(clock.nanoTime() - began).toSeconds();
    assertThat(server.requests("patch", CNRS)).hasSizeLessThanOrEqualTo(10 + (int) seconds);
    assertThat(Thread.getAllStackTraces().keySet())
        .filteredOn(thread -> thread.getName().startsWith("davit-reporter-manager"))
        .hasSizeLessThan(20);
  }

  @Test
  void undoesAChangeThatLandsJustBeforeItsOwnPatch() throws Exception {
    start(builder());
    RawReporter plugin = plugin("p", label("a", "1"), label("b", "1"));
    awaitStored(LABELS, "{'a':'1','b':'1'}");
    AtomicBoolean raced = new AtomicBoolean();
    closing(
        server.intercept(request -> {
          if (request.is("patch", CNRS) && !raced.getAndSet(true)) {
            edit(cnr -> cnr.withObject(LABELS).remove("b"));
          }
        }));
    plugin.send(label("a", "2"), label("b", "1"));
    withTimeStill(() -> assertThat((Object) stored(LABELS)).isEqualTo(json("{'a':'2','b':'1'}")));
  }

  @Test
  void withdrawsWhatAnOverlappingInstanceWrote() throws Exception {
    start(builder());
    RawReporter plugin = plugin("p", label("a", "1"));
    awaitStored(LABELS, "{'a':'1'}");
    CheckpointStore store = CheckpointStore.open(dir.resolve("s"));
    store.locked(
        "reporter-owned-fields",
        () -> {
          store.write(
              "reporter-owned-fields",
              1,
              Json.text("{'Metadata.Labels':['a','b']}").getBytes(UTF_8));
          edit(cnr -> cnr.withObject(LABELS).put("b", "1").put("x", "1"));
          return true;
        });
    plugin.send(label("c", "1"));
    awaitStored(LABELS, "{'c':'1','x':'1'}");
  }

  @Test
  void aNewLabelWaitsUntilItIsOnRecordAndNothingElseDoes() throws Exception {
    start(builder());
    RawReporter plugin = plugin("p", label("a", "1"));
    awaitStored(LABELS, "{'a':'1'}");
    // A newer format is neither read nor overwritten.
    CheckpointStore store = CheckpointStore.open(dir.resolve("s"));
    store.write("reporter-owned-fields", 2, new byte[0]);
    plugin.send(label("a", "2"), label("b", "1"), capacity("cpu", "4"));
    awaitStored("/status/resources", "{'capacity':{'cpu':'4'}}");
    server.clearRequests();
    long before = passes();
    eventually(() -> assertThat(passes()).isGreaterThan(before + 3));
    assertThat((Object) stored(LABELS)).isEqualTo(json("{'a':'2'}"));
    assertThat(writes()).isEmpty();
    assertThat(logged)
        .filteredOn(line -> line.startsWith("WARN") && line.contains("checkpoint"))
        .hasSize(2);
    assertThat(manager.health().problems().toString()).contains("new labels and annotations wait");

    assertThat(store.delete("reporter-owned-fields")).isTrue();
    awaitStored(LABELS, "{'a':'2','b':'1'}");
  }

  @Test
  void aLabelThatWaitedIsPublishedWhenTheDiskRecoversDuringTheWrite() throws Exception {
    start(builder());
    RawReporter plugin = plugin("p", label("a", "1"));
    awaitStored(LABELS, "{'a':'1'}");
    CheckpointStore.open(dir.resolve("s")).write("reporter-owned-fields", 2, new byte[0]);
    File[] unusable =
        dir.resolve("s").toFile().listFiles((_, name) -> name.matches(".*owned-fields.*ckpt"));
    assertThat(unusable).hasSize(1);
    AtomicBoolean recovered = new AtomicBoolean();
    server.intercept(request -> {
      if (request.verb().equals("patch") && !recovered.get()) {
        recovered.set(unusable[0].delete());
      }
    });

    plugin.send(label("a", "2"), label("b", "1"));

    awaitStored(LABELS, "{'a':'2','b':'1'}");
    assertThat(recovered).isTrue();
  }

  @Test
  void newTaintsAndFinalizersWaitTooExceptTheTaintsThatNeedNoRecord() throws Exception {
    server.put(CNRS, Json.text("{'metadata':{'name':'n'},'spec':{'taints':[{'key':'theirs'}]}}"));
    CheckpointStore store = CheckpointStore.open(dir.resolve("s"));
    store.write("reporter-owned-fields", 2, new byte[0]);
    start(builder());
    String reserved = "{'key':'node.katalyst.kubewharf.io/disk'}";

    plugin(
        "p",
        field(Spec, "Taints", "[{'key':'ours'}," + reserved + "]"),
        Reports.nodeResourceFinalizers(List.of("a")));

    awaitStored("/spec/taints", "[" + reserved + ",{'key':'theirs'}]");
    assertThat(stored("/metadata/finalizers")).isEmpty();

    assertThat(store.delete("reporter-owned-fields")).isTrue();
    awaitStored("/spec/taints", "[" + reserved + ",{'key':'ours'},{'key':'theirs'}]");
    awaitStored("/metadata/finalizers", "['a']");
  }

  @Test
  void whatWasPublishedWithoutARecordIsWithdrawnAfterARestart() throws Exception {
    CheckpointStore store = CheckpointStore.open(dir.resolve("s"));
    store.write("reporter-owned-fields", 2, new byte[0]);
    start(builder());
    RawReporter plugin =
        plugin(
            "p",
            capacity("cpu", "4"),
            field(Spec, "Taints", "[{'key':'node.katalyst.kubewharf.io/disk'}]"));
    awaitStored("/status/resources", "{'capacity':{'cpu':'4'}}");
    assertThat(stored("/spec/taints")).hasSize(1);
    manager.close();
    plugin.close();

    start(builder().stateDir(dir.resolve("empty")));

    awaitEmpty("/status/resources");
    awaitEmpty("/spec/taints");
    awaitEmpty("/metadata/annotations");
  }

  @Test
  void anIdleManagerDoesNotReadItsObjectAgain() throws Exception {
    server.put(CNRS, Json.text("{'metadata':{'name':'n'}}"));
    start(builder());
    withTimeStill(() -> assertThat(manager.health()).isEqualTo(ComponentHealth.OK));
    withTimeStill(() -> assertThat(server.watches()).hasSize(1));
    server.clearRequests();

    clock.advance(Duration.ofMinutes(6));
    assertThat(manager.health().ready()).isTrue();
    plugin("p", field(Status, "Resources", "{"));

    withTimeStill(() -> assertThat(problems("p")).contains("its JSON"));
    assertThat(server.requests()).isEmpty();
  }

  @Test
  void putsBackALabelThatAnOverlappingInstanceWithdrew() throws Exception {
    start(builder().defaultLabel("new", "1"));
    awaitStored(LABELS, "{'new':'1'}");

    CheckpointStore store = CheckpointStore.open(dir.resolve("s"));
    store.locked(
        "reporter-owned-fields",
        () -> {
          edit(cnr -> cnr.withObject(LABELS).remove("new"));
          store.write("reporter-owned-fields", 1, "{}".getBytes(UTF_8));
          return true;
        });

    awaitStored(LABELS, "{'new':'1'}");
    assertThat(store.read("reporter-owned-fields", 1).orElseThrow().payload())
        .asString(UTF_8)
        .contains("new");
  }

  @Test
  void anInstanceFrozenInAWriteHoldsUpOnlyNewEntries() throws Exception {
    start(builder());
    RawReporter plugin = plugin("p", label("a", "1"));
    awaitStored(LABELS, "{'a':'1'}");

    CheckpointStore.open(dir.resolve("s"))
        .locked(
            "reporter-owned-fields",
            () -> {
              plugin.send(label("a", "2"), label("b", "1"));
              awaitStored(LABELS, "{'a':'2'}");
              assertThat(manager.health().problems().toString()).contains("has held its lock");
              return true;
            });

    awaitStored(LABELS, "{'a':'2','b':'1'}");
    eventually(() -> assertThat(manager.health().problems()).isEmpty());
  }
}
