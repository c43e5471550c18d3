package io.davit.reporter.internal.cnr;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.primitives.Bytes;
import com.google.protobuf.ByteString;
import io.davit.reporter.Json;
import io.davit.reporter.internal.cnr.Merge.Outcome;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.stream.Collectors;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.Size;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

class MergeFuzzTest {
  // Each # becomes a random digit, few enough that keys collide.
  private static final String RESOURCES =
      "{'capacity':{'r#':'#Gi'},'resourcePools':[{'poolName':'#','maxAllocatable':{'r#':#}}]}";
  private static final String ZONE =
      "{'type':'Numa','name':'#','attributes':[{'name':'#','value':'#'}],'resources':"
          + RESOURCES
          + ",'allocations':[{'consumer':'#','requests':{'r#':'#'}}],'siblings':[{'type':'#'}]}";
  private static final List<String> SPLICES =
      List.of("null", "{}", "[]", "\"", "1e400", "\\ud800", "true", ",", "-", "\0", "é");

  private static String sample(CnrField field) {
    return switch (field) {
      case LABELS, ANNOTATIONS -> "{'k#':'#','k#':'#'}";
      case FINALIZERS -> "['f#','f#']";
      case OWNERS -> "[{'apiVersion':'v1','kind':'Node','name':'#','uid':'#','controller':true}]";
      case PROPERTIES -> "[{'propertyName':'#','propertyValues':['#'],'propertyQuantity':'#m'}]";
      case TAINTS -> "[{'key':'#','value':'#','effect':'#','timeAdded':'202#-01-01T00:00:00Z'}]";
      case RESOURCES -> RESOURCES;
      case ZONES -> "[{'type':'Socket','name':'#','children':[" + ZONE + "," + ZONE + "]}]";
      case POLICY -> "'policy-#'";
      case CONDITIONS -> "[{'type':'#','status':'True','reason':'#'}]";
      case METRICS ->
          "{'updateTime':'202#-01-01T00:00:00Z','nodeMetric':{'numaUsage':[{'numaId':#}]}}";
    };
  }

  @ParameterizedTest
  @EnumSource
  void damagedValuesAreRefusedOrMergeSoundlyInAnyOrder(CnrField field) {
    Random random = new Random(field.name().hashCode());
    int refused = 0;
    for (int round = 0; round < 150; round++) {
      List<ReportedValue> values = new ArrayList<>();
      while (values.size() < 4) {
        try {
          values.add(ReportedValue.parse(field, damage(sample(field), random)));
        } catch (IllegalArgumentException e) {
          refused++;
        }
      }
      JsonNode merged = Merge.reported(field, values);
      Collections.shuffle(values, random);
      assertThat((Object) Merge.reported(field, values)).isEqualTo(merged);
      if (!merged.isMissingNode()) {
        ByteString written = ByteString.copyFrom(JsonMapper.shared().writeValueAsBytes(merged));
        assertThat((Object) ReportedValue.parse(field, written).json()).isEqualTo(merged);
      }
      Outcome once = Merge.into(field, JsonSchema.NODES.missingNode(), merged, Set.of());
      assertThat(Merge.into(field, once.value(), merged, once.owned())).isEqualTo(once);
      assertThat(Merge.withdraw(field, once.value(), once.owned()).value()).isEmpty();
    }
    assertThat(refused).isPositive();
  }

  private static ByteString damage(String sample, Random random) {
    StringBuilder text = new StringBuilder();
    for (char c : Json.text(sample).toCharArray()) {
      text.append(c == '#' ? Character.forDigit(random.nextInt(3), 10) : c);
    }
    int from = random.nextInt(text.length());
    if (random.nextBoolean()) {
      text.replace(from, from + random.nextInt(6), SPLICES.get(random.nextInt(SPLICES.size())));
    }
    byte[] bytes = text.toString().getBytes(UTF_8);
    if (random.nextInt(4) == 0) {
      bytes[random.nextInt(bytes.length)] = (byte) random.nextInt();
    }
    return ByteString.copyFrom(bytes);
  }

  @Property(seed = "1", tries = 500)
  void valuesSortAsTheTextThatGoPrints(
      @ForAll @Size(max = 2) List<Byte> shared,
      @ForAll @Size(max = 2) List<Byte> tailA,
      @ForAll @Size(max = 2) List<Byte> tailB) {
    Map.Entry<ByteString, String> a = withText(shared, tailA);
    Map.Entry<ByteString, String> b = withText(shared, tailB);
    assertThat(Integer.signum(ReportedValue.KATALYST_ORDER.compare(a.getKey(), b.getKey())))
        .isEqualTo(Integer.signum(a.getValue().compareTo(b.getValue())));
  }

  private static Map.Entry<ByteString, String> withText(List<Byte> head, List<Byte> tail) {
    List<Byte> all = new ArrayList<>(head);
    all.addAll(tail);
    return Map.entry(
        ByteString.copyFrom(Bytes.toArray(all)),
        all.stream().map(b -> "" + (b & 0xff)).collect(Collectors.joining(" ", "[", "]")));
  }
}
