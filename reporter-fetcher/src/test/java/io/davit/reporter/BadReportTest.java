package io.davit.reporter;

import static io.davit.proto.reporter.FieldType.Metadata;
import static io.davit.proto.reporter.FieldType.Spec;
import static io.davit.proto.reporter.FieldType.Status;
import static org.assertj.core.api.Assertions.assertThat;

import io.davit.proto.reporter.GroupVersionKind;
import io.davit.proto.reporter.ReportContent;
import io.davit.proto.reporter.ReportField;
import io.davit.skeleton.Reports;
import io.davit.testkit.ApiRefusal;
import io.davit.testkit.ApiRequest;
import io.davit.testkit.FakeApiServer;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

class BadReportTest extends PublishingRig {
  private static final String LABELS = "/metadata/labels";
  private static final GroupVersionKind RACK =
      GroupVersionKind.newBuilder()
          .setGroup("example.com")
          .setVersion("v1")
          .setKind("Rack")
          .build();

  @Test
  void badFieldsAreNamedAndEverythingElseIsPublished() throws Exception {
    start(builder());
    plugin("good", label("good", "1"));
    plugin(
        "bad",
        label("bad", "1"),
        field(Metadata, "Name\nforged", "'other-node'"),
        field(Status, "Resources", "{"),
        field(Status, "TopologyZone", "[".repeat(100_000)),
        Reports.field(RACK, Spec, "Row", "1"),
        label("no", "kind").toBuilder().clearGroupVersionKind().build());
    awaitStored(LABELS, "{'good':'1','bad':'1'}");
    eventually(() ->
        assertThat(problems("bad"))
            .contains("Metadata.Name\\x0aforged is set aside")
            .contains("Status.Resources is set aside: cannot read its JSON")
            .contains("Status.TopologyZone is set aside", "nesting depth")
            .contains("example.com/v1 Rack is set aside"));
    assertThat(problems("good")).isEmpty();
    assertThat(
            count(
                "reporter_set_aside",
                "plugin",
                "bad",
                "field",
                "Status.Resources",
                "reason",
                "malformed"))
        .isOne();
    assertThat(count("reporter_set_aside", "plugin", "bad", "field", "other")).isEqualTo(2);
    assertThat(logged)
        .filteredOn(line -> line.startsWith("WARN reporter bad: Status.Resources"))
        .hasSize(1);
  }

  @Test
  void theLastGoodValueStandsInUntilThePluginMends() throws Exception {
    start(builder());
    RawReporter plugin = plugin("p", label("a", "1"));
    awaitStored(LABELS, "{'a':'1'}");
    plugin.send(field(Metadata, "Labels", "{'a':2}"));
    eventually(() -> assertThat(problems("p")).contains("/a: expected a string"));
    awaitStored(LABELS, "{'a':'1'}");
    plugin.send(label("a", "3"));
    awaitStored(LABELS, "{'a':'3'}");
    eventually(() -> assertThat(problems("p")).isEmpty());
  }

  @Test
  void aValueThatTheServerRefusesIsFoundSetAsideAndTriedAgainLater() throws Exception {
    server.put(CNRS, Json.text("{'metadata':{'name':'n','labels':{'theirs':'1'}}}"));
    FakeApiServer.Fault rule =
        server.admit((request, cnr) -> {
          if (cnr.at(LABELS).toString().contains("bad!")) {
            throw new ApiRefusal(422, "labels: Invalid value");
          }
        });
    start(builder());
    RawReporter turnsBad = plugin("turns-bad", label("a", "1"));
    awaitStored(LABELS, "{'theirs':'1','a':'1'}");
    turnsBad.send(label("theirs", "bad!"), field(Spec, "Taints", "[{'key':'k'}]"));
    plugin("born-bad", label("b", "bad!"));
    RawReporter good = plugin("good", label("c", "1"));
    for (String name : List.of("turns-bad", "born-bad")) {
      eventually(() ->
          assertThat(problems(name))
              .isEqualTo(
                  "Metadata.Labels is set aside: the API server refuses it: labels: Invalid value"));
    }
    awaitStored(LABELS, "{'theirs':'1','a':'1','c':'1'}");
    awaitStored("/spec/taints", "[{'key':'k'}]");
    assertThat(count("reporter_set_aside", "field", "Metadata.Labels", "reason", "rejected"))
        .isEqualTo(2);

    server.clearRequests();
    good.send(label("c", "2"));
    awaitStored(LABELS, "{'theirs':'1','a':'1','c':'2'}");
    assertThat(writes()).hasSize(1);

    rule.close();
    clock.advance(Duration.ofMinutes(5));
    awaitStored(LABELS, "{'theirs':'bad!','b':'bad!','c':'2'}");
  }

  @Test
  void ofTwoValuesThatClashTheNewcomerIsSetAside() throws Exception {
    closing(
        server.admit((request, cnr) -> {
          if (cnr.at("/status/resources/resourcePools").size() > 1) {
            throw new ApiRefusal(422, "Duplicate value");
          }
        }));
    start(builder());
    ReportContent pool = field(Status, "Resources", "{'resourcePools':[{'poolName':'x'}]}");
    plugin("z-first", pool);
    awaitStored("/status/resources/resourcePools", "[{'poolName':'x'}]");
    plugin("a-second", pool);
    eventually(() -> assertThat(problems("a-second")).contains("Duplicate value"));
    assertThat(problems("z-first")).isEmpty();
  }

  @Test
  void aMissingPermissionIsNoPluginsFault() throws Exception {
    FakeApiServer.Fault rbac = server.refuse(request -> request.is("patch", CNRS), 403);
    start(builder());
    plugin("p", label("a", "1"));
    eventually(() -> assertThat(manager.health().problems().toString()).contains("RBAC"));
    assertThat(problems("p")).isEmpty();
    rbac.close();
    awaitStored(LABELS, "{'a':'1'}");
  }

  @Test
  void permissionsThatLapseDuringTheSearchBlameNoPlugin() throws Exception {
    AtomicInteger patches = new AtomicInteger();
    FakeApiServer.Fault rbac =
        server.refuse(request -> request.is("patch", CNRS) && patches.incrementAndGet() != 2, 403);
    start(builder());
    plugin("p", label("a", "1"));
    eventually(() -> assertThat(manager.health().problems().toString()).contains("RBAC"));
    assertThat(count("reporter_set_aside")).isZero();
    rbac.close();
    awaitStored(LABELS, "{'a':'1'}");
  }

  @Test
  void aMissingDefinitionIsNamed() {
    closing(server.refuse(ApiRequest::isWrite, 404));
    start(builder());
    eventually(() ->
        assertThat(manager.health().problems().toString()).contains("CustomResourceDefinition"));
  }

  @Test
  void theLargestFieldGivesWayWhenAllTogetherAreTooLarge() throws Exception {
    start(builder());
    String property = "[{'propertyName':'%s'}]";
    plugin("hog", field(Spec, "NodeResourceProperties", property.formatted("h".repeat(700_000))));
    eventually(() -> assertThat(stored("/spec/nodeResourceProperties")).hasSize(1));
    plugin("later", field(Spec, "NodeResourceProperties", property.formatted("l".repeat(400_000))));
    eventually(() -> assertThat(problems("hog")).contains("together over 1048576 bytes"));
    assertThat(stored("/spec/nodeResourceProperties").toString().length()).isLessThan(400_100);
    assertThat(problems("later")).isEmpty();
  }

  private static ReportContent rowsToLabels(List<ReportField> fields) {
    Map<String, String> labels = new HashMap<>();
    for (ReportField each : fields) {
      labels.put(each.getFieldName(), "row-" + Integer.parseInt(each.getValue().toStringUtf8()));
    }
    return Reports.nodeResourceLabels(labels);
  }

  @Test
  void aConverterTakesEveryPluginsFieldsExceptThoseThatBreakIt() throws Exception {
    plugin("a", Reports.field(RACK, Spec, "a", "1"), label("direct", "1"));
    RawReporter b = plugin("b", Reports.field(RACK, Spec, "b", "2"));
    start(builder().converter(RACK, BadReportTest::rowsToLabels));
    Object all = Json.json("{'a':'row-1','b':'row-2','direct':'1'}");
    withTimeStill(() -> assertThat((Object) stored(LABELS)).isEqualTo(all));
    b.send(Reports.field(RACK, Spec, "b", "two"));
    withTimeStill(() -> assertThat(problems("b")).contains("its converter failed", "two"));
    awaitStored(LABELS, "{'a':'row-1','direct':'1'}");
    assertThat(problems("a")).isEmpty();
  }

  @Test
  void aConverterThatHangsOrGivesNoKindStopsNothingElse() throws Exception {
    GroupVersionKind dropped = RACK.toBuilder().setKind("Dropped").build();
    start(
        builder()
            .converter(
                dropped, fields -> label("x", "1").toBuilder().clearGroupVersionKind().build())
            .converter(
                RACK,
                fields -> {
                  new CountDownLatch(1).await();
                  return label("never", "1");
                }));
    plugin(
        "p",
        Reports.field(dropped, Spec, "a", "1"),
        Reports.field(RACK, Spec, "a", "1"),
        label("a", "1"));
    awaitStored(LABELS, "{'a':'1'}");
    eventually(() -> assertThat(problems("p")).contains("Rack did not return within 2s"));
  }

  @Test
  void theLastGoodValuesStandInAfterARestart() throws Exception {
    closing(
        server.admit((request, cnr) -> {
          if (cnr.toString().contains("bad!")) {
            throw new ApiRefusal(422, "Invalid value");
          }
        }));
    start(builder().converter(RACK, BadReportTest::rowsToLabels));
    RawReporter plugin =
        plugin(
            "p",
            field(Spec, "Taints", "[{'key':'k'}]"),
            field(Status, "TopologyPolicy", "'None'"),
            Reports.field(RACK, Spec, "a", "1"));
    awaitStored(LABELS, "{'a':'row-1'}");
    awaitStored("/status/topologyPolicy", "'None'");
    plugin.send(
        field(Spec, "Taints", "["),
        field(Status, "TopologyPolicy", "'bad!'"),
        Reports.field(RACK, Spec, "a", "one"));
    eventually(() -> assertThat(problems("p")).contains("its JSON", "refuses it", "converter"));
    Object before = stored("");
    manager.close();

    start(builder().converter(RACK, BadReportTest::rowsToLabels));

    eventually(() -> assertThat(problems("p")).contains("its JSON", "refuses it", "converter"));
    assertThat((Object) stored("")).isEqualTo(before);
  }

  @Test
  void aConverterThatHangsOnOnePluginsFieldsStillServesTheOthers() throws Exception {
    Semaphore hanging = new Semaphore(0);
    Semaphore release = new Semaphore(0);
    closing(() -> release.release(100));
    start(
        builder()
            .converter(
                RACK,
                fields -> {
                  if (fields.stream().anyMatch(f -> f.getValue().toStringUtf8().startsWith("-"))) {
                    hanging.release();
                    release.acquireUninterruptibly();
                  }
                  return rowsToLabels(fields);
                }));
    RawReporter a = plugin("a", Reports.field(RACK, Spec, "a", "1"));
    RawReporter b = plugin("b", Reports.field(RACK, Spec, "b", "1"));
    withTimeStill(() -> assertThat(stored(LABELS)).hasSize(2));

    b.send(Reports.field(RACK, Spec, "b", "-1"));
    for (int i = 0; i < 2; i++) { // With a's fields, and alone.
      withTimeStill(() -> assertThat(hanging.tryAcquire()).isTrue());
      clock.advance(Duration.ofSeconds(2));
    }
    withTimeStill(() -> assertThat(problems("b")).contains("did not return within 2s"));
    b.send(Reports.field(RACK, Spec, "b", "-2"));
    a.send(Reports.field(RACK, Spec, "a", "2"));

    withTimeStill(() -> assertThat((Object) stored(LABELS)).isEqualTo(Json.json("{'a':'row-2'}")));
    assertThat(problems("a")).isEmpty();
    assertThat(hanging.availablePermits()).isZero();

    release.release(100);
    b.send(Reports.field(RACK, Spec, "b", "3"));
    withTimeStill(() -> {
      clock.advance(Duration.ofMillis(500));
      assertThat(stored(LABELS + "/b").asString("")).isEqualTo("row-3");
    });
  }

  @Test
  void twoPluginsThatHangAConverterLeaveTheThirdServed() throws Exception {
    Semaphore release = new Semaphore(0);
    closing(() -> release.release(100));
    Semaphore hanging = new Semaphore(0);
    start(
        builder()
            .converter(
                RACK,
                fields -> {
                  if (fields.stream().anyMatch(f -> f.getValue().toStringUtf8().startsWith("-"))) {
                    hanging.release();
                    release.acquireUninterruptibly();
                  }
                  return rowsToLabels(fields);
                }));
    plugin("a", Reports.field(RACK, Spec, "a", "-1"));
    plugin("b", Reports.field(RACK, Spec, "b", "-1"));
    RawReporter c = plugin("c", Reports.field(RACK, Spec, "c", "1"));
    Runnable timeOutWhatHangs =
        () -> clock.advance(Duration.ofSeconds(hanging.tryAcquire() ? 2 : 0));
    withTimeStill(() -> {
      timeOutWhatHangs.run();
      assertThat(List.of(problems("a"), problems("b")))
          .allMatch(text -> text.contains("within 2s"));
    });

    c.send(Reports.field(RACK, Spec, "c", "2"));

    withTimeStill(() -> assertThat((Object) stored(LABELS)).isEqualTo(Json.json("{'c':'row-2'}")));
    assertThat(manager.health().live()).isTrue();
    assertThat(manager.health().problems().toString()).contains("Rack is stuck");
  }

  @Test
  void aConverterWithNoThreadLeftIsNotLive() throws Exception {
    Semaphore release = new Semaphore(0);
    closing(() -> release.release(100));
    start(
        builder()
            .publish(false)
            .converter(
                RACK,
                fields -> {
                  release.acquireUninterruptibly();
                  return rowsToLabels(fields);
                }));
    AtomicInteger added = new AtomicInteger();
    withTimeStill(() -> {
      String name = "p" + added.get();
      if (added.get() == 0 || !problems(name).isEmpty()) {
        plugin("p" + added.incrementAndGet(), Reports.field(RACK, Spec, "a", "1"));
      }
      clock.advance(Duration.ofSeconds(1));
      assertThat(manager.health().live()).isFalse();
    });
  }

  @Test
  void aFailureWhoseMessageThrowsIsLikeAnyOther() throws Exception {
    class Unreadable extends Exception {
      private static final long serialVersionUID = 1;

      @Override
      public String getMessage() {
        throw new IllegalStateException();
      }
    }
    start(
        builder()
            .converter(
                RACK,
                fields -> {
                  throw new Unreadable();
                })
            .listener((name, report) -> {
              throw new Unreadable();
            }));
    RawReporter plugin = plugin("p", Reports.field(RACK, Spec, "a", "1"), label("a", "1"));
    eventually(() -> assertThat(problems("p")).contains("its converter failed", "Unreadable"));

    plugin.send(label("a", "2"));

    awaitStored(LABELS, "{'a':'2'}");
  }

  @Test
  void aConverterThatFailedIsTriedAgainThoughNothingChanges() throws Exception {
    AtomicInteger calls = new AtomicInteger();
    start(
        builder()
            .publish(false)
            .converter(RACK, fields -> label("a", "" + 1 / calls.getAndIncrement())));
    plugin("p", Reports.field(RACK, Spec, "a", "1"));
    withTimeStill(() -> assertThat(problems("p")).contains("its converter failed"));

    clock.advance(Duration.ofMinutes(1));

    withTimeStill(() -> assertThat(problems("p")).isEmpty());
  }
}
