package io.davit.dra;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.proto.dra.Claim;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import tools.jackson.databind.JsonNode;

class BindingTest extends Rig {
  static final DraDevice REMOTE =
      DraDevice.of("remote").withBindingConditions(List.of("Attached"), List.of("AttachFailed"));

  private final RecordingDriver binding =
      new RecordingDriver(DRIVER) {
        {
          devices = () -> List.of(REMOTE);
        }

        @Override
        public void bind(DraClaim claim) {
          calls.add("bind " + claim.name());
          if (claim.name().equals("bad")) {
            throw new IllegalStateException("the fabric is down");
          }
        }
      };

  @Test
  void aWaitingClaimIsBoundOnceAlsoBehindAProxy() {
    start(proxy(binding));
    assertThat(slices().getFirst().at("/spec/devices/0/bindingConditions"))
        .isEqualTo(json("['Attached']"));

    Claim claim = waiting("a");

    soon().until(() -> condition("a").path("status").asString("").equals("True"));
    assertThat(condition("a").path("type").asString()).isEqualTo("Attached");
    assertThat(prepare(claim).getError()).isEmpty();
    assertThat(unprepare(claim)).isEmpty();
    assertThat(binding.calls).containsExactly("bind a", "prepare a", "unprepare a");
  }

  @Test
  void aFailureIsToldToTheSchedulerAndUndoneThoughNoPodComes() {
    start(binding);

    waiting("bad");

    soon().until(() -> condition("bad").path("type").asString("").equals("AttachFailed"));
    assertThat(condition("bad").path("message").asString()).isEqualTo("the fabric is down");
    allocated("bad").putInto(api);
    clock.advance(Duration.ofMinutes(10));
    inTime(() -> assertThat(binding.calls).containsExactly("bind bad", "unprepare bad"));
  }

  @Test
  void aDriverWithoutTheHookWatchesNoClaimsEvenBehindAProxy() {
    driver.devices = () -> List.of(REMOTE);
    start(proxy(driver));

    inTime(() -> assertThat(driver.listings).hasValueGreaterThan(2));

    assertThat(api.requests("list", CLAIMS)).isEmpty();
  }

  private Claim waiting(String name) {
    return allocated(name)
        .device("req", "remote")
        .bindingConditions(List.of("Attached"), List.of("AttachFailed"))
        .putInto(api);
  }

  private JsonNode condition(String claim) {
    return api.get(CLAIMS, "default", claim).orElseThrow().at("/status/devices/0/conditions/0");
  }

  private static DraDriver proxy(DraDriver target) {
    return (DraDriver)
        Proxy.newProxyInstance(
            DraDriver.class.getClassLoader(),
            new Class<?>[] {DraDriver.class},
            (_, method, args) -> method.invoke(target, args));
  }
}
