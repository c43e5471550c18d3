package io.davit.reporter.internal.cnr;

import static io.davit.reporter.Json.json;
import static io.davit.reporter.Json.value;
import static io.davit.reporter.internal.cnr.CnrField.CONDITIONS;
import static io.davit.reporter.internal.cnr.CnrField.FINALIZERS;
import static io.davit.reporter.internal.cnr.CnrField.LABELS;
import static io.davit.reporter.internal.cnr.CnrField.METRICS;
import static io.davit.reporter.internal.cnr.CnrField.POLICY;
import static io.davit.reporter.internal.cnr.CnrField.PROPERTIES;
import static io.davit.reporter.internal.cnr.CnrField.RESOURCES;
import static io.davit.reporter.internal.cnr.CnrField.TAINTS;
import static io.davit.reporter.internal.cnr.CnrField.ZONES;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.davit.reporter.internal.cnr.Merge.Outcome;
import java.util.Arrays;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;

class MergeTest {
  @Test
  void listsConcatenateInTheOrderOfTheirPrintedBytes() {
    // "d" is 100 and "a" is 97, so as text "d" comes first.
    assertThat(merge(PROPERTIES, "[{'propertyName':'a'},null]", "[{'propertyName':'d'}]", "null"))
        .isEqualTo(json("[{'propertyName':'d'},{'propertyName':'a'}]"));
    assertThat(merge(PROPERTIES, "[{'propertyName':'a'}]", "[{'propertyName':'a'}]")).hasSize(2);
  }

  @Test
  void laterKeysWinAndQuantitiesAreNeverAdded() {
    assertThat(
            merge(
                RESOURCES,
                "{'allocatable':{'cpu':'2'}}",
                "{'allocatable':{'cpu':1,'memory':' 1Gi '},'capacity':{'cpu':0.5}}"))
        .isEqualTo(json("{'allocatable':{'cpu':'1','memory':'1Gi'},'capacity':{'cpu':'0.5'}}"));
  }

  @Test
  void aLaterStringWinsEvenIfEmpty() {
    assertThat(merge(POLICY, "''", "'restricted'")).isEqualTo(json("''"));
  }

  @Test
  void objectsMergeKeyByKeyAndTimesBecomeUtc() {
    assertThat(
            merge(
                METRICS,
                "{'updateTime':'2026-01-01T02:00:00.5+01:00','groupMetric':[{'QoSLevel':'a'}]}",
                "{'updateTime':'2025-01-01T00:00:00Z','nodeMetric':{'genericUsage':{'cpu':'1'}}}"))
        .isEqualTo(
            json(
                """
                {'updateTime':'2026-01-01T01:00:00Z','groupMetric':[{'QoSLevel':'a'}],
                 'nodeMetric':{'genericUsage':{'cpu':'1'}}}\
                """));
  }

  @Test
  void keysAreReadAsGoReadsThem() {
    assertThat(
            merge(CONDITIONS, "[{'Type':'A','status':'True','lastHeartbeatTime':null,'x':1}]\r\n"))
        .isEqualTo(json("[{'type':'A','status':'True'}]"));
  }

  @Test
  void aZoneReportedOnceIsKeptAsItCameButTheTopLevelIsSorted() {
    String numa =
        """
        {'type':'Numa','name':'%s','resources':{},
         'attributes':[{'name':'z','value':''},{'name':'a','value':''}]}\
        """;
    String two = numa.formatted("2");
    String ten = numa.formatted("10");
    assertThat(merge(ZONES, "[" + two + "," + ten + "]"))
        .isEqualTo(json("[" + ten + "," + two + "]"));
  }

  @Test
  void collidingZonesUniteAndTheFirstWins() {
    String first =
        """
        [{'type':'Socket','name':'0','resources':{'capacity':{'cpu':'1'},
           'resourcePools':[{'poolName':'z','minAllocatable':{'cpu':'1'}}]},
          'attributes':[{'name':'z','value':'1'}],
          'allocations':[{'consumer':'z','requests':{'cpu':'1'}}],
          'siblings':[{'type':'Socket','name':'1','attributes':[{'name':'z','value':'1'}]}],
          'children':[{'type':'Numa','name':'1','resources':{'capacity':{'cpu':'1'}}}]}]\
        """;
    String second =
        """
        [{'type':'Socket','name':'0','resources':{'capacity':{'cpu':'2','gpu':'2'},
           'resourcePools':[{'poolName':'a'},{'poolName':'z','minAllocatable':{'cpu':'2','gpu':'2'}}]},
          'attributes':[{'name':'z','value':'2'},{'name':'a','value':'2'}],
          'allocations':[{'consumer':'z','requests':{'cpu':'2','gpu':'2'}},{'consumer':'a'}],
          'siblings':[{'type':'Socket','name':'1','attributes':[{'name':'a','value':'2'}]}],
          'children':[{'type':'Numa','name':'1','resources':{'capacity':{'cpu':'2','gpu':'2'}}},
                      {'type':'NIC','name':'9'}]}]\
        """;
    assertThat(merge(ZONES, second, first))
        .isEqualTo(
            json(
                """
                [{'type':'Socket','name':'0','resources':{'capacity':{'cpu':'1','gpu':'2'},
                   'resourcePools':[{'poolName':'z','minAllocatable':{'cpu':'1','gpu':'2'}},
                                    {'poolName':'a'}]},
                  'attributes':[{'name':'a','value':'2'},{'name':'z','value':'1'}],
                  'allocations':[{'consumer':'a'},{'consumer':'z','requests':{'cpu':'1','gpu':'2'}}],
                  'siblings':[{'type':'Socket','name':'1',
                    'attributes':[{'name':'a','value':'2'},{'name':'z','value':'1'}]}],
                  'children':[{'type':'NIC','name':'9','resources':{}},
                    {'type':'Numa','name':'1','resources':{'capacity':{'cpu':'1','gpu':'2'}}}]}]\
                """));
  }

  @Test
  void otherWritersTaintsAreKeptAndWinExceptUnderTheAgentsPrefix() {
    JsonNode stored =
        json("[{'key':'z','value':'theirs','new':1},{'key':'node.katalyst.kubewharf.io/old'}]");
    JsonNode reported = merge(TAINTS, "[{'key':'z','value':'ours'},{'key':'a'},{'key':'a'}]");
    Outcome outcome = Merge.into(TAINTS, stored, reported, Set.of());
    assertThat(outcome.value())
        .isEqualTo(json("[{'key':'a'},{'key':'z','value':'theirs','new':1}]"));
    assertThat(Merge.withdraw(TAINTS, outcome.value(), outcome.owned()).value())
        .isEqualTo(json("[{'key':'z','value':'theirs','new':1}]"));
  }

  @Test
  void onlyOwnedEntriesLeaveASharedField() {
    Outcome labels =
        Merge.into(LABELS, json("{'theirs':'1','old':'1'}"), json("{'new':'1'}"), Set.of("old"));
    assertThat(labels).isEqualTo(new Outcome(json("{'theirs':'1','new':'1'}"), Set.of("new")));
    Outcome finalizers =
        Merge.into(FINALIZERS, json("['b','old','theirs']"), json("['a','b']"), Set.of("b", "old"));
    assertThat(finalizers).isEqualTo(new Outcome(json("['b','theirs','a']"), Set.of("a", "b")));
  }

  @Test
  void keysFromANewerDefinitionSurviveOurWrites() {
    JsonNode stored = json("{'capacity':{'gpu':'1'},'future':{'a':1}}");
    JsonNode next =
        Merge.into(RESOURCES, stored, json("{'capacity':{'cpu':'1'}}"), Set.of()).value();
    assertThat(Merge.patch(stored, next)).isEqualTo(json("{'capacity':{'gpu':null,'cpu':'1'}}"));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          LABELS     | {'a':                                 | cannot read its JSON
          LABELS     | {} {}                                 | cannot read its JSON
          LABELS     | ` `                                   | it holds no JSON
          LABELS     | {'a':1}                               | /a: expected a string, found number
          LABELS     | {'a':'\\ud800'}                       | Unpaired surrogate
          POLICY     | ['None']                              | expected a string, found array
          RESOURCES  | {'capacity':{'cpu':1e999999999}}      | /capacity/cpu: "1E+999999999" is not a
          ZONES      | [{'type':'a','children':[{'name':''}]}] | /0/children/0: type is missing
          ZONES      | [{'type':'a','children':7}]           | /0/children: expected a list
          METRICS    | {'updateTime':'today'}                | /updateTime: expected a time
          """)
  void aBadValueIsRefusedWithItsPlace(CnrField field, String text, String message) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> value(field, text))
        .withMessageContaining(message);
  }

  @Test
  void nestingAndLengthAreLimited() {
    int depth = ReportedValue.MAX_DEPTH;
    assertThat(value(RESOURCES, "{'x':".repeat(depth) + 1 + "}".repeat(depth)).json()).isEmpty();
    assertThatIllegalArgumentException()
        .isThrownBy(() -> value(RESOURCES, "{'x':".repeat(depth + 1) + 1 + "}".repeat(depth + 1)))
        .withMessageContaining("nesting depth (33) exceeds the maximum allowed (32");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> value(ZONES, "[" + "0,".repeat(ReportedValue.MAX_TOKENS) + "0]"))
        .withMessageContaining("exceeds the maximum allowed (150000");
  }

  private static JsonNode merge(CnrField field, String... values) {
    return Merge.reported(field, Arrays.stream(values).map(each -> value(field, each)).toList());
  }
}
