package io.davit.dra;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.davit.proto.dra.Claim;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/** What a driver reports about allocated devices: in the claim, and in metadata files. */
class StatusTest extends Rig {
  private static final DeviceStatus UP =
      DeviceStatus.none().withCondition("Ready", true, "LinkUp", "").withData(Map.of("mtu", 9000));

  @Test
  void statusIsWrittenBesideWhatAnotherDriverWritesMeanwhile() {
    driver.onPrepare = claim -> Preparation.none().withStatus(claim.devices().getFirst(), UP);
    start(driver);
    Claim claim = allocated("a").device("req", "d0").putInto(api);
    JsonNode foreign = json("{'driver': 'other.example.com', 'pool': 'p', 'device': 'x'}");
    AtomicBoolean raced = new AtomicBoolean();
    api.intercept(request -> {
      if (request.is("update", CLAIMS) && !raced.getAndSet(true)) {
        ObjectNode other = stored();
        other.withArray("/status/allocation/devices/results").add(foreign);
        other.withArray("/status/devices").add(foreign);
        api.put(CLAIMS, other);
      }
    });

    assertThat(prepare(claim).getError()).isEmpty();

    assertThat(stored().at("/status/devices/0")).isEqualTo(foreign);
    JsonNode ours = stored().at("/status/devices/1");
    assertThat(ours.at("/data/mtu").asInt()).isEqualTo(9000);
    assertThat(ours.at("/conditions/0/reason").asString()).isEqualTo("LinkUp");
  }

  @Test
  void aLaterUpdateReachesTheClaimAndTheMountedFile() throws Exception {
    driver.devices = () -> List.of(DraDevice.of("d0").withAttribute("model", "x"));
    driver.onPrepare =
        claim -> Preparation.none().withStatus(claim.devices().getFirst(), UP).withMetadataFiles();
    DraDriverManager manager = start(driver);
    Claim claim = allocated("a").device("req/any", "d0").fromTemplate("pod-1", "nic").putInto(api);
    prepare(claim);
    JsonNode mount = cdiFile(claim).findValue("mounts").path(0);
    assertThat(mount.path("containerPath").asString())
        .isEqualTo(
            "/var/run/kubernetes.io/dra-device-attributes/resourceclaimtemplates/nic/req/dra.example.com-metadata.json");
    // A hard link, like a bind mount, stays with the file if that is replaced.
    Path mounted =
        Files.createLink(dir.resolve("mounted"), Path.of(mount.path("hostPath").asString()));
    JsonNode conditions = stored().at("/status/devices/0/conditions");
    clock.advance(Duration.ofSeconds(2));
    AllocatedDevice device = manager.heldClaims(DRIVER).getFirst().allocated().getFirst();

    manager.updateStatus(
        DRIVER, claim.getUid(), device, UP.withNetwork("net1", "", "2001:DB8:0::1/64"));

    JsonNode network = json("{'interfaceName': 'net1', 'ips': ['2001:db8::1/64']}");
    assertThat(stored().at("/status/devices/0/networkData")).isEqualTo(network);
    assertThat(stored().at("/status/devices/0/conditions")).isEqualTo(conditions);
    assertThat(Files.readAllLines(mounted))
        .map(JsonMapper.shared()::readTree)
        .hasSize(2)
        .allSatisfy(file -> {
          assertThat(file.at("/metadata/generation").asInt()).isEqualTo(2);
          assertThat(file.at("/requests/0/devices/0/networkData")).isEqualTo(network);
          assertThat(file.at("/requests/0/devices/0/attributes"))
              .isEqualTo(json("{'model': {'string': 'x'}}"));
        });
    unprepare(claim);
    assertThat(cdiFiles()).isEmpty();
    assertThatIllegalArgumentException()
        .isThrownBy(() -> manager.updateStatus(DRIVER, claim.getUid(), device, UP))
        .withMessageContaining("holds no claim");
  }

  @Test
  void aClaimsAnnotationCannotChooseWhereItsFileIsMounted() throws IOException {
    driver.onPrepare = _ -> Preparation.none().withMetadataFiles();
    start(driver);

    Claim claim =
        allocated("a").device("req", "d0").fromTemplate("pod-1", "../../etc").putInto(api);

    assertThat(prepare(claim).getError()).contains("\"../../etc\"");
    assertThat(record(claim)).contains("\"prepared\":false");
  }

  private ObjectNode stored() {
    return api.get(CLAIMS, "default", "a").orElseThrow();
  }
}
