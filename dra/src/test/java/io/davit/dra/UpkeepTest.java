package io.davit.dra;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.testkit.ApiRefusal;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import tools.jackson.databind.node.ObjectNode;

/** What becomes of slices and meters when others, or the driver itself, misbehave. */
class UpkeepTest extends Rig {
  @Test
  void anyForeignEditOfASliceIsUndone() {
    start(driver);
    var devices = slices().getFirst().at("/spec/devices");
    List<Consumer<ObjectNode>> edits =
        List.of(
            device -> device.put("allowMultipleAllocations", true),
            device -> device.putArray("taints").addObject().put("key", "a").put("effect", "None"),
            device -> device.put("aFieldOfALaterRelease", 1));

    for (Consumer<ObjectNode> edit : edits) {
      ObjectNode slice = slices().getFirst();
      edit.accept(slice.withObject("/spec/devices/0"));
      api.put(SLICES, slice);

      soon()
          .untilAsserted(
              () -> assertThat(slices().getFirst().at("/spec/devices")).isEqualTo(devices));
    }
  }

  @Test
  void changesInALoopArePacedAndTheLastIsPublished() {
    start(driver);
    AtomicInteger listed = new AtomicInteger();

    for (int i = 1; i <= 100; i++) {
      int value = i;
      driver.offer(() -> {
        listed.set(value);
        return List.of(DraDevice.of("d0").withAttribute("n", value));
      });
      soon().until(() -> listed.get() == value);
    }

    assertThat(writes()).hasSizeLessThanOrEqualTo(10);
    inTime(() -> assertThat(slices().getFirst().findValue("int").asInt()).isEqualTo(100));
    assertThat(api.requests("list", SLICES)).hasSizeLessThan(15);
  }

  @Test
  void theDevicesOfADriverThatCannotListAreTaintedAfterAWhile() {
    DraDriverManager manager = start(driver);
    driver.offer(() -> List.of(DraDevice.of("d0"), DraDevice.of("d0")));
    soon().until(() -> !manager.health().ready());

    clock.advance(Duration.ofSeconds(21));

    inTime(() -> assertThat(slices().getFirst().findValues("taints")).hasSize(4));
    driver.offer(() -> devices(4));
    inTime(() -> assertThat(slices().getFirst().findValues("taints")).isEmpty());
  }

  @Test
  void anExceptionWhoseMessageThrowsIsLikeAnyOther() {
    RuntimeException unprintable =
        new RuntimeException() {
          @Override
          public String getMessage() {
            throw new IllegalStateException();
          }
        };
    DraDriverManager manager = start(driver);
    driver.onPrepare =
        _ -> {
          throw unprintable;
        };
    assertThat(prepare(claim("a", "d0")).getError()).contains("UpkeepTest");
    driver.offer(() -> {
      throw unprintable;
    });
    soon().until(() -> !manager.health().ready());

    driver.devices = () -> devices(5);

    inTime(() -> assertThat(published()).hasSize(5));
  }

  @Test
  void aRefusalIsGivenInTheServersOwnWords() {
    api.admit((_, _) -> {
      throw new ApiRefusal(403, "denied by the policy own-node");
    });

    DraDriverManager manager = launch(builder(driver));

    soon().until(() -> manager.health().problems().toString().contains("the policy own-node"));
    assertThat(manager.health().problems().toString()).doesNotContain("permission");
  }

  @Test
  void metersEndWithTheirDriver() {
    DraDriverManager manager = start(driver);
    prepare(claim("a", "d0"));
    assertThat(meters.find("dra_slice_writes").meters()).isNotEmpty();

    manager.close();

    assertThat(meters.getMeters())
        .noneMatch(meter -> DRIVER.equals(meter.getId().getTag("driver")));
  }
}
