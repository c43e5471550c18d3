package io.davit.dra;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.proto.dra.Claim;
import io.davit.proto.dra.Device;
import io.davit.skeleton.CdiEdits;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import tools.jackson.databind.JsonNode;

/** What a container gets from several devices of one claim. */
class EnvironmentTest extends Rig {
  @Test
  void aVariableThatSeveralDevicesSetIsJoinedForEachContainer() {
    driver.onPrepare =
        claim ->
            Preparation.of(
                claim, one -> CdiEdits.none().withEnv("DEVICE", one.name()).withEnv("SAME", "1"));
    start(driver);
    Claim claim =
        allocated("a").device("two", "d0").device("one/any", "d2").device("two", "d1").putInto(api);

    List<Device> devices = prepare(claim).getDevicesList();

    assertThat(environment(claim, devices, "two"))
        .isEqualTo(Map.of("DEVICE", "d0,d1", "SAME", "1"));
    assertThat(environment(claim, devices, "one")).isEqualTo(Map.of("DEVICE", "d2", "SAME", "1"));
    assertThat(environment(claim, devices, "")).containsEntry("DEVICE", "d0,d2,d1");
  }

  @Test
  void twoDevicesAtOnePathInTheContainerAreRefused() {
    driver.onPrepare =
        claim ->
            Preparation.of(
                claim,
                one ->
                    CdiEdits.none()
                        .withNode(Path.of("/dev", one.name()), Path.of("/dev/gpu"), "rw"));
    start(driver);

    assertThat(prepare(claim("a", "d0", "d1")).getError())
        .contains("/dev/gpu", "/dev/d0", "/dev/d1");
  }

  /** As the kubelet picks CDI devices for a container, and the runtime applies them. */
  private Map<String, String> environment(Claim claim, List<Device> devices, String request) {
    Map<String, JsonNode> defined = new HashMap<>();
    cdiFile(claim).path("devices").forEach(one -> defined.put(one.path("name").asString(), one));
    Map<String, String> env = new HashMap<>();
    devices.stream()
        .filter(device -> request.isEmpty() || device.getRequestNamesList().contains(request))
        .flatMap(device -> device.getCdiDeviceIdsList().stream())
        .distinct()
        .flatMap(name -> defined.get(name.split("=", 2)[1]).at("/containerEdits/env").valueStream())
        .forEach(
            entry -> env.put(entry.asString().split("=", 2)[0], entry.asString().split("=", 2)[1]));
    return env;
  }
}
