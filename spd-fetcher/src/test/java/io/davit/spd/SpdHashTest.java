package io.davit.spd;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.davit.core.Quantity;
import io.davit.spd.internal.Fields;
import io.davit.spd.internal.GoText;
import io.davit.spd.internal.SpdHash;
import java.time.Duration;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.json.JsonMapper;

/** Expected values are Katalyst's own, or what Go gave for the same input. */
class SpdHashTest {
  @ParameterizedTest
  @CsvSource({"100, 51131be1b092", "0, a62e4c90e3ed"})
  void matchesKatalystsVectors(int percent, String hash) {

    assertThat(
            ServiceProfileDescriptor.fromJson(
                    """
                    {"kind": "ServiceProfileDescriptor", "metadata": {"name": "x"}, "spec": {"baselinePercent": %d,
                     "targetRef": {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "sts1"}}}
                    """
                        .formatted(percent))
                .hash())
        .isEqualTo(hash);
  }

  @Test
  void matchesGoOnAProfileWrittenByHand() {
    String json =
        """
        {"metadata": {"namespace": "ns", "name": "web", "annotations": {"other": "ignored"}},
         "spec": {"novel": 1, "targetRef": {"name": "a<b>&\\"é\\u2028\\u0001", "kind": "Deployment"},
          "systemIndicator": [{"name": "cpi", "indicators": []}],
          "businessIndicator": [{"name": "RPCLatency", "indicators": [
            {"value": 10.0, "indicatorLevel": "LowerBound"}, {"value": 0.1, "indicatorLevel": "UpperBound"}]}]},
         "status": {"businessStatus": [{"name": "RPCLatency", "current": 0}, {"name": "other"}],
          "aggMetrics": [{"aggregator": "avg", "items": [
           {"metadata": {"creationTimestamp": "2024-01-01T00:00:00Z", "name": "p"}, "window": "60s",
            "timestamp": "2024-05-01T12:00:00.5+02:00",
            "containers": [{"name": "main", "usage": {"memory": "1024Mi", "cpu": 0.5}}]}]}]}}
        """;
    assertThat(ServiceProfileDescriptor.fromJson(json).hash()).isEqualTo("b522456be806");
  }

  @Test
  void coversSentinelsExtendedIndicatorsAndTheNewerSamples() {
    String json =
        """
        {"metadata": {"annotations": {"spd.katalyst.kubewharf.io/extendedBaselineSentinel": "e",
           "spd.katalyst.kubewharf.io/baselineSentinel": "b", "other": "x"}},
         "spec": {"extendedIndicator": [{"name": "A"},
           {"indicators": {"z": [1.50, true, null], "a": "<"}, "baselinePercent": 0, "name": "B"}]},
         "status": {"aggMetrics": [{"scope": "s", "aggregator": "sum", "items": [{"annotations": {"k": "v"}}]}]}}
        """;

    assertThat(SpdHash.goJson(Fields.of(JsonMapper.shared().readTree(json))))
        .isEqualToIgnoringWhitespace(
            """
            {"metadata": {"creationTimestamp": null, "annotations": {
               "spd.katalyst.kubewharf.io/baselineSentinel": "b",
               "spd.katalyst.kubewharf.io/extendedBaselineSentinel": "e"}},
             "spec": {"targetRef": {"kind": "", "name": ""}, "extendedIndicator": [
               {"name": "A", "indicators": null},
               {"name": "B", "baselinePercent": 0, "indicators": {"a": "\\u003c", "z": [1.5, true, null]}}]},
             "status": {"aggMetrics": [{"aggregator": "sum", "scope": "s", "items": [
               {"annotations": {"k": "v"}, "timestamp": null, "window": "0s", "containers": null}]}]}}
            """);
  }

  @ParameterizedTest
  @CsvSource({
    "0.5,500m",
    "1000m,1",
    "1500m,1500m",
    "2000,2k",
    "1024Ki,1Mi",
    "1.5Gi,1536Mi",
    "0.5Ki,512",
    "1000Ki,1000Ki",
    "1.5Ki,1536",
    "12e6,12e6",
    "1e4,10e3",
    "0.0,0",
    "1E,1E",
    "100n,100n",
    "2048,2048",
    "-0.25,-250m",
    "1.0001Ki,1024102400u",
    "+1,+1",
    "1.500,1.500",
    "1.000,1",
    "01Ki,01Ki",
    "+8Ki,8Ki",
    "1E3,1E3",
    "9Ei,9223372036854775807",
    "0.250,250m"
  })
  void writesQuantitiesAsKubernetesDoes(String given, String canonical) {
    assertThat(GoText.quantity(Quantity.parse(given))).isEqualTo(canonical);
  }

  @ParameterizedTest
  @CsvSource({
    "60s,1m0s",
    "1h,1h0m0s",
    "90m,1h30m0s",
    "1.5s,1.5s",
    "0,0s",
    "1500us,1.5ms",
    "999ns,999ns",
    "1.5us,1.5µs",
    "-2m3s,-2m3s",
    "0.5h1ms,30m0.001s"
  })
  void writesDurationsAsGoDoes(String given, String canonical) {
    assertThat(GoText.duration(GoText.parseDuration(given))).isEqualTo(canonical);
  }

  @ParameterizedTest
  @CsvSource({
    "10,10",
    "0.1,0.1",
    "1e-7,1e-7",
    "1e-6,0.000001",
    "1e21,1e+21",
    "1e20,100000000000000000000",
    "2e-3,0.002",
    "16777217,16777216",
    "1.17549435e-38,1.1754944e-38",
    "2.2856919e9,2285692000"
  })
  void writesFloatsAsGoDoes(float given, String shortest) {
    assertThat(GoText.float32(given)).isEqualTo(shortest);
  }

  @Test
  void durationsSurviveARoundTripAndOtherTextIsRefused() {
    Random random = new Random(4);
    for (int i = 0; i < 2000; i++) {
      Duration duration = Duration.ofNanos(random.nextLong() >> random.nextInt(1, 64));
      String text = GoText.duration(duration);
      assertThat(GoText.parseDuration(text)).isEqualTo(duration);
      String damaged =
          new StringBuilder(text)
              .insert(random.nextInt(text.length()), "x d,".charAt(i % 4))
              .toString();
      assertThatIllegalArgumentException().isThrownBy(() -> GoText.parseDuration(damaged));
    }
  }
}
