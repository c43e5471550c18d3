package io.davit.spd;

import static io.davit.testkit.PodBuilder.pod;
import static java.util.Map.entry;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.davit.core.PodView;
import io.davit.core.Quantity;
import io.davit.spd.ServiceProfileDescriptor.Extended;
import io.davit.spd.internal.Baselines;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

class ProfileTest {
  private static final String SENTINEL = "{'timeStamp': '2024-01-01T00:00:00Z', 'podName': 'm'}";
  private static final String METRICS =
      """
      {'aggMetrics': [
        {'aggregator': 'max', 'items': [{'containers': [{'usage': {'cpu': '9'}}]}]},
        {'aggregator': 'avg', 'items': [
          {'window': '1m', 'containers': [{'usage': {'cpu': '500m'}}, {'usage': {'cpu': '2001m'}}]},
          {'timestamp': '2024-01-01T00:00:00Z', 'containers': [{'usage': {'memory': '1Gi'}}]},
          {'containers': [{'usage': {'cpu': 3}}]}]}]}
      """;

  record CacheIndicators(int ways, boolean shared) {}

  private static ObjectNode json(String text) {
    return JsonMapper.shared().readValue(text.replace('\'', '"'), ObjectNode.class);
  }

  private static ServiceProfileDescriptor profile(
      String spec, String status, String... annotations) {
    ObjectNode tree =
        json(
            "{'metadata': {'namespace': 'ns', 'name': 'web'}, 'spec': %s, 'status': %s}"
                .formatted(spec, status));
    for (int i = 0; i < annotations.length; i += 2) {
      tree.withObject("/metadata/annotations")
          .put(annotations[i], annotations[i + 1].replace('\'', '"'));
    }
    return ServiceProfileDescriptor.fromJson(tree.toString());
  }

  private static String indicator(String name, Object... levels) {
    StringBuilder list = new StringBuilder();
    for (int i = 0; i < levels.length; i += 2) {
      list.append(i == 0 ? "" : ",")
          .append("{'indicatorLevel': '%s', 'value': %s}".formatted(levels[i], levels[i + 1]));
    }
    return "{'name': '%s', 'indicators': [%s]}".formatted(name, list);
  }

  private static PodView created(String name, int secondsAfterSentinel) {
    return pod(name)
        .creationTime(Instant.parse("2024-01-01T00:00:00Z").plusSeconds(secondsAfterSentinel))
        .build();
  }

  @Test
  void keepsUnknownFieldsAndValuesAndCannotBeChanged() {
    ServiceProfileDescriptor profile =
        profile(
            "{'novel': {'x': 1}, 'systemIndicator': [%s]}".formatted(indicator("a", "Middle", 1)),
            METRICS);

    assertThat(json(profile.toJson()).at("/spec/novel/x").asInt()).isEqualTo(1);
    assertThat(profile.spec().systemIndicators().get(0).levels())
        .containsExactly(new SpdSpec.Level("Middle", 1));
    assertThatThrownBy(profile.spec().systemIndicators()::clear)
        .isInstanceOf(UnsupportedOperationException.class);
    assertThatThrownBy(profile.annotations()::clear)
        .isInstanceOf(UnsupportedOperationException.class);
  }

  @Test
  void aCncKeepsUnknownFields() {
    CustomNodeConfig cnc =
        new CustomNodeConfig(
            json(
                "{'metadata': {'name': 'n', 'managedFields': [1]}, 'novel': 1, 'status': {'katalystCustomConfigList': [{'configType': {'group': 'g'}, 'configName': 'c', 'hash': 'h'}]}}"));

    assertThat(cnc.toJson()).contains("\"novel\":1").doesNotContain("managedFields");
    assertThat(cnc.customConfigs())
        .containsExactly(new CustomNodeConfig.Target("g", "", "", "", "c", "h"));
  }

  @ParameterizedTest
  @CsvSource({"9, PERFECT", "10, GOOD", "20, GOOD", "20.5, POOR"})
  void performanceIsTheWorstOfTheIndicatorsAndBoundsAreStrict(
      double current, PerformanceLevel level) {
    String spec =
        "{'businessIndicator': [%s, %s]}"
            .formatted(
                indicator("a", "LowerBound", 10, "UpperBound", 20),
                indicator("b", "LowerBound", 1));

    assertThat(
            profile(
                    spec,
                    "{'businessStatus': [{'name': 'a'}, {'name': 'a', 'current': %s}, {'name': 'a', 'current': 99}, {'name': 'b', 'current': 0}]}"
                        .formatted(current))
                .performanceLevel())
        .isEqualTo(level);
  }

  @Test
  void performanceIsUnknownWithoutIndicatorsAndAnErrorWithoutAValue() {
    assertThat(profile("{}", "{}").performanceLevel()).isEqualTo(PerformanceLevel.UNKNOWN);
    assertThatThrownBy(profile("{'businessIndicator': [{'name': 'a'}]}", "{}")::performanceLevel)
        .hasMessage("profile ns/web: indicator \"a\" has no current value");
  }

  @Test
  void systemTargetsMayBeOpenAtEitherEnd() {
    String spec =
        "{'systemIndicator': [%s, %s]}"
            .formatted(indicator("cpi", "UpperBound", 1.5), indicator("free"));

    assertThat(profile(spec, "{}").systemTargets())
        .containsExactly(
            entry("cpi", new Bounds(Optional.empty(), Optional.of(1.5f))),
            entry("free", new Bounds(Optional.empty(), Optional.empty())));
  }

  @Test
  void invalidBoundsAreErrorsThatSayWhatIsWrong() {
    assertInvalid(indicator("a") + "," + indicator("a"), "is listed twice");
    assertInvalid(indicator("a", "LowerBound", 1, "LowerBound", 1), "has more than one LowerBound");
    assertInvalid(indicator("a", "Middle", 1), "has the unknown level \"Middle\"");
    assertInvalid(
        indicator("a", "LowerBound", 2, "UpperBound", 1),
        "lower bound 2.0 above its upper bound 1.0");
  }

  private static void assertInvalid(String indicators, String message) {
    ServiceProfileDescriptor profile =
        profile(
            "{'systemIndicator': [%1$s], 'businessIndicator': [%1$s]}".formatted(indicators), "{}");
    assertThatThrownBy(profile::systemTargets)
        .isInstanceOf(SpdException.class)
        .hasMessageContaining(message);
    assertThatThrownBy(profile::performanceLevel)
        .isInstanceOf(SpdException.class)
        .hasMessageContaining(message);
  }

  @ParameterizedTest
  @CsvSource({
    "null, a, -1, false",
    "0, a, -1, false",
    "100, z, 1, true",
    "50, z, -1, true",
    "50, a, 1, false",
    "50, m, 0, true",
    "50, n, 0, false"
  })
  void baselinePodsAreThoseUpToTheSentinel(String percent, String pod, int age, boolean baseline) {
    ServiceProfileDescriptor profile =
        profile("{'baselinePercent': " + percent + "}", "{}", Baselines.SENTINEL, SENTINEL);

    assertThat(profile.isBaseline(created(pod, age))).isEqualTo(baseline);
  }

  @Test
  void aPartialBaselineNeedsAReadableSentinel() {
    assertThatThrownBy(() -> profile("{'baselinePercent': 50}", "{}").isBaseline(created("a", 0)))
        .isInstanceOf(SpdException.class)
        .hasMessageContaining("there is no " + Baselines.SENTINEL);
    assertThatThrownBy(() ->
            profile("{'baselinePercent': 50}", "{}", Baselines.SENTINEL, "{")
                .isBaseline(created("a", 0)))
        .isInstanceOf(SpdException.class)
        .hasMessageContaining("is not JSON");
  }

  @Test
  void anExtendedIndicatorIsChosenByTypeNameAndHasItsOwnBaseline() {
    ServiceProfileDescriptor profile =
        profile(
            "{'extendedIndicator': [{'name': 'Bare'}, {'name': 'Odd', 'indicators': {'ways': 'many'}}, {'name': 'Cache', 'baselinePercent': 50, 'indicators': {'ways': 4, 'novel': 1}}]}",
            "{}",
            Baselines.EXTENDED_SENTINEL,
            "{'Cache': " + SENTINEL + "}");
    PodView old = created("a", -1);

    assertThat(profile.extendedIndicator(CacheIndicators.class, old))
        .contains(new Extended<>(new CacheIndicators(4, false), true));
    assertThat(
            profile
                .extendedIndicator(CacheIndicators.class, created("a", 1))
                .orElseThrow()
                .baseline())
        .isFalse();
    assertThat(profile.extendedIndicator("Other", CacheIndicators.class, old)).isEmpty();
    assertThatThrownBy(() -> profile.extendedIndicator("Bare", CacheIndicators.class, old))
        .hasMessageContaining("\"Bare\" has no indicators");
    assertThatThrownBy(() -> profile.extendedIndicator("Odd", CacheIndicators.class, old))
        .isInstanceOf(SpdException.class);
  }

  @ParameterizedTest
  @CsvSource({"AVG, 2", "AVG_MILLI, 1250m", "MAX, 2001m", "SUM, 2501m"})
  void aggregatesContainersWithinEachSample(Aggregator containers, String first) {
    ServiceProfileDescriptor profile = profile("{}", METRICS);

    List<Quantity> cpu = profile.aggregateMetrics("cpu", "avg", containers);

    assertThat(cpu).containsExactly(Quantity.parse(first), Quantity.parse("3"));
    assertThat(Aggregator.MAX.combine(cpu)).contains(Quantity.parse("3"));
    assertThat(profile.aggregateMetrics("memory", "max", containers)).isEmpty();
  }

  @Test
  void aWrongValueIsNamedByItsPath() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> profile("{}", METRICS.replace("2001m", "lots")))
        .withMessageStartingWith("status.aggMetrics[1].items[0].containers[1].usage.cpu: \"lots\"");
  }

  @Test
  void aValueOfAnyTypeAnywhereIsReadOrRefusedCleanly() {
    ObjectNode whole =
        json(
            profile(
                    "{'baselinePercent': 5, 'businessIndicator': [%s]}"
                        .formatted(indicator("a", "LowerBound", 1)),
                    METRICS)
                .toJson());
    var values =
        json("{'v': [null, true, -1, 1e300, 99999999999, '', 'x', '9999999999999h', [], [null], [[]], {}, {'a': null}]}")
            .get("v");
    Random random = new Random(4);
    int refused = 0;
    for (int i = 0; i < 2000; i++) {
      ObjectNode copy = whole.deepCopy();
      JsonNode node = copy;
      ObjectNode parent = copy;
      String key = "spec";
      while (!node.isEmpty() && random.nextInt(8) > 0) {
        if (node instanceof ObjectNode object) {
          parent = object;
          key = List.copyOf(object.propertyNames()).get(random.nextInt(object.size()));
          node = object.get(key);
        } else {
          node = node.get(random.nextInt(node.size()));
        }
      }
      parent.set(key, values.get(random.nextInt(values.size())));
      try {
        assertThat(ServiceProfileDescriptor.fromJson(copy.toString()).hash()).hasSize(12);
      } catch (IllegalArgumentException e) {
        refused++;
      }
    }
    assertThat(refused).isBetween(1, 1999);
  }
}
