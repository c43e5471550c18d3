package io.davit.skeleton;

import static io.davit.skeleton.NodeResource.QosLevel.RECLAIMED_CORES;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.davit.proto.reporter.ReportContent;
import io.davit.proto.reporter.ReportField;
import io.davit.skeleton.NodeResource.Allocation;
import io.davit.skeleton.NodeResource.Condition;
import io.davit.skeleton.NodeResource.GroupUsage;
import io.davit.skeleton.NodeResource.Owner;
import io.davit.skeleton.NodeResource.Property;
import io.davit.skeleton.NodeResource.ResourcePackage;
import io.davit.skeleton.NodeResource.ResourcePool;
import io.davit.skeleton.NodeResource.Resources;
import io.davit.skeleton.NodeResource.Sibling;
import io.davit.skeleton.NodeResource.Taint;
import io.davit.skeleton.NodeResource.TopologyPolicy;
import io.davit.skeleton.NodeResource.Usage;
import io.davit.skeleton.NodeResource.Zone;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ReportsTest {
  private static final Instant TIME = Instant.parse("2026-03-04T05:06:07.890Z");
  private static final Map<String, String> CPU = Map.of("cpu", "4");

  @Test
  void metadataIsSortedAndEscaped() {
    assertField(
        Reports.nodeResourceLabels(Map.of("b", "2", "a", "", "c", "3")),
        "Metadata Labels {'a':'','b':'2','c':'3'}");
    assertField(
        Reports.nodeResourceAnnotations(Map.of("a", "x\"\né")),
        "Metadata Annotations {'a':'x\\'\\né'}");
    assertField(Reports.nodeResourceFinalizers(List.of("a/b")), "Metadata Finalizers ['a/b']");
    assertField(
        Reports.nodeResourceOwners(List.of(new Owner("v1", "Node", "n", "u"))),
        "Metadata OwnerReferences [{'apiVersion':'v1','kind':'Node','name':'n','uid':'u'}]");
  }

  @Test
  void aLongListIsRightAfterAnySeriesOfEdits() {
    Random random = new Random(7);
    List<Property> properties = new ArrayList<>();
    for (int step = 0; step < 600; step++) {
      for (int edits = random.nextInt(4); edits > 0; edits--) {
        int at = random.nextInt(properties.size() + 1);
        Property made = Property.ofValues("é" + random.nextInt(9), "x".repeat(random.nextInt(900)));
        switch (at == properties.size() ? 0 : random.nextInt(5)) {
          case 0, 1 -> properties.add(at, made);
          case 2 -> properties.remove(at);
          case 3 -> properties.set(at, made);
          default -> Collections.swap(properties, 0, at);
        }
      }
      List<Property> shown =
          step % 50 == 49 ? properties.subList(0, random.nextInt(2)) : properties;

      assertThat(Reports.nodeResourceProperties(shown).getField(0).getValue().toStringUtf8())
          .isEqualTo(ReportJson.write(json -> json.objects(shown, json::property)).toStringUtf8());
    }
  }

  @Test
  void specFieldsUseKatalystsKeys() {
    assertField(
        Reports.nodeResourceProperties(
            List.of(Property.ofValues("isa", "avx"), Property.ofQuantity("memory", " 1Gi\n"))),
        """
        Spec NodeResourceProperties [{'propertyName':'isa','propertyValues':['avx']},\
        {'propertyName':'memory','propertyQuantity':'1Gi'}]\
        """);
    assertField(
        Reports.nodeResourceTaints(
            List.of(new Taint("k", "v", "NoSchedule", RECLAIMED_CORES, TIME))),
        """
        Spec Taints [{'key':'k','value':'v','effect':'NoSchedule',\
        'timeAdded':'2026-03-04T05:06:07Z','qosLevel':'reclaimed_cores'}]\
        """);
    assertField(Reports.nodeResourceTaints(List.of()), "Spec Taints []");
  }

  @Test
  void resourcesCarryPackagesAndPools() {
    assertField(
        Reports.nodeResources(
            new Resources(
                CPU,
                Map.of("cpu", "8"),
                List.of(new ResourcePackage("p", CPU, Map.of("a", "b"))),
                List.of(new ResourcePool("q", Map.of("cpu", "1"), CPU, Map.of())))),
        """
        Status Resources {'allocatable':{'cpu':'4'},'capacity':{'cpu':'8'},\
        'resourcePackages':[{'packageName':'p','allocatable':{'cpu':'4'},\
        'attributes':[{'name':'a','value':'b'}]}],\
        'resourcePools':[{'poolName':'q','minAllocatable':{'cpu':'1'},\
        'maxAllocatable':{'cpu':'4'}}]}\
        """);
  }

  @Test
  void zonesNest() {
    Zone numa =
        Zone.of("Numa", "0")
            .withResources(Resources.of(CPU, Map.of()))
            .withAttributes(Map.of("a", ""))
            .withAllocations(List.of(new Allocation("ns/p/u", CPU)))
            .withSiblings(List.of(new Sibling("Numa", "1", Map.of("distance", "21"))));
    assertField(
        Reports.topologyZones(List.of(Zone.of("Socket", "0").withChildren(List.of(numa)))),
        """
        Status TopologyZone [{'type':'Socket','name':'0','resources':{},'children':[\
        {'type':'Numa','name':'0','resources':{'allocatable':{'cpu':'4'}},\
        'attributes':[{'name':'a','value':''}],\
        'allocations':[{'consumer':'ns/p/u','requests':{'cpu':'4'}}],\
        'siblings':[{'type':'Numa','name':'1','attributes':[{'name':'distance','value':'21'}]}]}]}]\
        """);
  }

  @Test
  void statusFieldsUseKatalystsKeys() {
    assertField(
        Reports.topologyPolicy(TopologyPolicy.SINGLE_NUMA_NODE_POD_LEVEL),
        "Status TopologyPolicy 'SingleNUMANodePodLevel'");
    assertField(
        Reports.conditions(
            List.of(Condition.of("A", true), new Condition("B", "Unknown", "r", "m", TIME))),
        """
        Status Conditions [{'type':'A','status':'True'},{'type':'B','status':'Unknown',\
        'lastHeartbeatTime':'2026-03-04T05:06:07Z','reason':'r','message':'m'}]\
        """);
    assertField(
        Reports.nodeMetrics(
            TIME,
            new Usage(CPU, Map.of(0, CPU)),
            List.of(new GroupUsage(RECLAIMED_CORES, List.of("ns/p"), new Usage(CPU, Map.of())))),
        """
        Status NodeMetricStatus {'updateTime':'2026-03-04T05:06:07Z','nodeMetric':\
        {'numaUsage':[{'numaId':0,'usage':{'cpu':'4'}}],'genericUsage':{'cpu':'4'}},\
        'groupMetric':[{'QoSLevel':'reclaimed_cores','genericUsage':{'cpu':'4'},\
        'podList':['ns/p']}]}\
        """);
  }

  @Test
  void refusesALabelThatKubernetesWould() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Reports.nodeResourceLabels(Map.of("a/b/c", "1")))
        .withMessageContaining("label \"a/b/c\" must be");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Reports.nodeResourceLabels(Map.of("kernel", "6.1.0+")))
        .withMessageContaining("the value \"6.1.0+\" of label kernel must be");
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "16GB", "1 Gi", "1,5", "1e1.5", "1e999999999"})
  void refusesWhatIsNotAQuantity(String amount) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Resources.of(Map.of("memory", amount), Map.of()))
        .withMessageContaining("\"" + amount + "\" is not a quantity");
  }

  private static void assertField(ReportContent content, String expected) {
    assertThat(content.getGroupVersionKind().getGroup()).isEqualTo("node.katalyst.kubewharf.io");
    ReportField field = content.getField(0);
    String value = field.getValue().toStringUtf8();
    assertThat(field.getFieldType() + " " + field.getFieldName() + " " + value)
        .isEqualTo(expected.replace('\'', '"'));
  }
}
