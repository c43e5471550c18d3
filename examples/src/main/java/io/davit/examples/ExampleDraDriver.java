package io.davit.examples;

import io.davit.dra.DraClaim;
import io.davit.dra.DraDevice;
import io.davit.dra.DraDriver;
import io.davit.dra.DraDriverManager;
import io.davit.dra.HeldClaim;
import io.davit.dra.Preparation;
import io.davit.skeleton.CdiEdits;
import java.util.List;
import java.util.stream.Stream;

/** Four imaginary devices. A container learns which it has from its environment. */
public final class ExampleDraDriver implements DraDriver {
  @Override
  public String name() {
    return "dra.example.com";
  }

  @Override
  public List<DraDevice> devices() {
    return Stream.of(0, 1, 2, 3)
        .map(i -> DraDevice.of("dev-" + i).withAttribute("index", i).withCapacity("memory", "16Gi"))
        .toList();
  }

  @Override
  public Preparation prepare(DraClaim claim) {
    return Preparation.of(
        claim, device -> CdiEdits.none().withEnv(device.name().replace("dev-", "DEVICE_"), "1"));
  }

  @Override
  public void unprepare(HeldClaim claim) {} // A real driver resets claim.devices() here.

  public static void main(String[] args) throws InterruptedException {
    DraDriverManager.builder().add(new ExampleDraDriver()).build().runUntilShutdown();
  }
}
