package io.davit.dra;

import static com.google.common.base.Preconditions.checkArgument;
import static org.assertj.core.api.Assertions.assertThat;

import io.davit.core.CheckpointStore;
import io.davit.core.Quantity;
import io.davit.proto.dra.Claim;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class ParametersTest extends Rig {
  enum Mode {
    COMPUTE,
    GRAPHICS
  }

  record Clocks(int core, int memory) {}

  record Settings(Mode mode, Clocks clocks, Quantity cache, List<String> labels) {
    Settings {
      checkArgument(clocks.core() > 0, "the core clock must be positive");
    }
  }

  private static final Settings DEFAULTS =
      new Settings(Mode.COMPUTE, new Clocks(1, 2), Quantity.parse("1Gi"), List.of());

  private final List<Settings> seen = new CopyOnWriteArrayList<>();

  @BeforeEach
  void decodeInBothCalls() {
    driver.onPrepare =
        claim -> {
          seen.add(claim.parameters(claim.devices().getFirst(), DEFAULTS));
          return Preparation.none();
        };
    driver.onUnprepare =
        claim -> seen.add(claim.parameters(claim.allocated().getFirst(), DEFAULTS));
  }

  @Test
  void theClaimOverridesTheClassAndUnprepareGetsTheSameAfterARestart() {
    DraDriverManager first = start(driver);
    Claim claim =
        allocated("a")
            .device("req", "d0")
            .parameters(Map.of("apiVersion", "v1", "kind", "Any", "clocks", Map.of("core", 30)))
            .parameters(Map.of("cache", "9Gi"), "another-request")
            .classParameters(Map.of("mode", "GRAPHICS", "clocks", Map.of("core", 10, "memory", 20)))
            .putInto(api);
    prepare(claim);
    first.close();
    api.delete(CLAIMS, "default", "a");
    start(driver);

    unprepare(claim);

    Settings merged = new Settings(Mode.GRAPHICS, new Clocks(30, 20), DEFAULTS.cache(), List.of());
    assertThat(seen).containsExactly(merged, merged);
  }

  @Test
  void aWrongFieldFailsItsClaimByNameAndTheClaimCanStillEnd() {
    start(driver);

    Map.<Map<String, ?>, String>of(
            Map.of("mdoe", "COMPUTE"),
                "\"mdoe\" of request req: there is no such field, only [cache,",
            Map.of("mode", "fast"), "\"mode\" of request req: it must be one of [\"COMPUTE\",",
            Map.of("clocks", Map.of("core", "10")), "\"clocks.core\"",
            Map.of("clocks", Map.of("core", 1.5)), "\"clocks.core\"",
            Map.of("clocks", Map.of("core", 1L << 40)), "\"clocks.core\"",
            Map.of("clocks", Map.of("core", 0)), "the core clock must be positive",
            Map.of("cache", "1GB"), "\"cache\"",
            Map.of("labels", List.of("a", true)), "\"labels[1]\"")
        .forEach((parameters, error) -> {
          Claim claim = allocated("a").device("req", "d0").parameters(parameters).putInto(api);
          assertThat(prepare(claim).getError()).contains(error);
          assertThat(unprepare(claim)).isEmpty();
        });

    assertThat(seen).containsOnly(DEFAULTS);
  }

  @Test
  void opensARecordWithPodsSharesAndParameters() throws IOException {
    try (var fixture = getClass().getResourceAsStream("claim-v1-with-shares.json")) {
      CheckpointStore.open(dir.resolve("state"))
          .write("dra/" + DRIVER + "/claim/uid-a", 1, fixture.readAllBytes());
    }

    HeldClaim claim = start(driver).heldClaims(DRIVER).getFirst();

    AllocatedDevice device = claim.allocated().getFirst();
    assertThat(device.pool()).isEqualTo("fast");
    assertThat(device.shareId()).contains("0b6f1a52-7c1e-4d0a-9a39-5f2f6c1d8e44");
    assertThat(device.consumedCapacity()).containsEntry("memory", Quantity.parse("10Gi"));
    assertThat(claim.parameters(device, DEFAULTS).mode()).isEqualTo(Mode.GRAPHICS);
  }
}
