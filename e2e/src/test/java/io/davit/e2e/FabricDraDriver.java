package io.davit.e2e;

import io.davit.dra.AllocatedDevice;
import io.davit.dra.DeviceStatus;
import io.davit.dra.DraClaim;
import io.davit.dra.DraDevice;
import io.davit.dra.DraDriver;
import io.davit.dra.DraDriverManager;
import io.davit.dra.HeldClaim;
import io.davit.dra.Preparation;
import io.davit.dra.RequestPolicy;
import io.davit.skeleton.CdiEdits;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/**
 * A shared device in a pool of its own, which must be bound before its pod is, and which edits the
 * container and reports a status. The argument is the state directory. A line on standard input is
 * the address that the held claim's device now has.
 */
public final class FabricDraDriver implements DraDriver {
  private static final DeviceStatus UP =
      DeviceStatus.none().withCondition("Ready", true, "LinkUp", "").withData(Map.of("mtu", 9000));

  public static void main(String[] args) throws Exception {
    try (DraDriverManager manager =
        DraDriverManager.builder().add(new FabricDraDriver()).stateDir(Path.of(args[0])).build()) {
      manager.start();
      BufferedReader input =
          new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
      for (String ip = input.readLine(); ip != null; ip = input.readLine()) {
        HeldClaim claim = manager.heldClaims(DraIT.DRIVER).getFirst();
        manager.updateStatus(
            DraIT.DRIVER,
            claim.uid(),
            claim.allocated().getFirst(),
            UP.withNetwork("net1", "", ip));
        System.out.println("reported " + ip);
      }
    }
  }

  @Override
  public String name() {
    return DraIT.DRIVER;
  }

  @Override
  public List<DraDevice> devices() {
    return List.of(
        DraDevice.of("link")
            .inPool("fabric")
            .withAttribute("index", 0)
            .withSharedCapacity("lanes", "4", RequestPolicy.defaultOf("1").withValues("1", "2"))
            .withBindingConditions(List.of("Attached"), List.of("AttachFailed")));
  }

  @Override
  public void bind(DraClaim claim) {
    System.out.println("attached " + claim.name());
  }

  @Override
  public Preparation prepare(DraClaim claim) {
    AllocatedDevice link = claim.devices().getFirst();
    CdiEdits edits =
        CdiEdits.none()
            .withNode(Path.of("/dev/zero"), Path.of("/dev/link0"), "r")
            .withMount(Path.of("/proc/sys/kernel/ostype"), Path.of("/firmware"))
            .withAdditionalGid(4242);
    return Preparation.none()
        .withEdits(link, edits)
        .withCommonEdits(CdiEdits.none().withEnv("FABRIC", "a b=c"))
        .withStatus(link, UP)
        .withMetadataFiles();
  }

  @Override
  public void unprepare(HeldClaim claim) {}
}
