package io.davit.e2e;

import io.davit.dra.DraClaim;
import io.davit.dra.DraDevice;
import io.davit.dra.DraDriver;
import io.davit.dra.DraDriverManager;
import io.davit.dra.HeldClaim;
import io.davit.dra.Preparation;
import io.davit.skeleton.CdiEdits;
import io.davit.skeleton.Health;
import io.davit.skeleton.PluginContext;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Another version of the example driver, with every type of attribute. As a program, its arguments
 * are the number of devices and the state directory, and a line on standard input makes them all
 * unhealthy.
 */
public final class ScriptedDraDriver implements DraDriver {
  private volatile int count;
  private volatile boolean healthy = true;
  private volatile PluginContext context;

  ScriptedDraDriver(int count) {
    this.count = count;
  }

  public static void main(String[] args) throws IOException {
    ScriptedDraDriver driver = new ScriptedDraDriver(Integer.parseInt(args[0]));
    try (DraDriverManager manager =
        DraDriverManager.builder().add(driver).stateDir(Path.of(args[1])).build()) {
      manager.start();
      BufferedReader input =
          new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
      while (input.readLine() != null) {
        driver.healthy = false;
        driver.context.changed();
      }
    }
  }

  void resize(int devices) {
    count = devices;
    context.changed();
  }

  @Override
  public String name() {
    return DraIT.DRIVER;
  }

  @Override
  public void start(PluginContext context) {
    this.context = context;
  }

  @Override
  public List<DraDevice> devices() {
    return IntStream.range(0, count)
        .mapToObj(i ->
            DraDevice.of("dev-" + i)
                .withAttribute("index", i)
                .withAttribute("example.com/model", "é".repeat(32))
                .withAttribute("empty", "")
                .withAttribute("spare", false)
                .withVersionAttribute("firmware", "1.2.3-rc.1+b7")
                .withCapacity("memory", "16384Mi")
                .withCapacity("share", "0.5")
                .withHealth(healthy ? Health.HEALTHY : Health.UNHEALTHY, healthy ? "" : "too hot"))
        .toList();
  }

  @Override
  public Preparation prepare(DraClaim claim) {
    return Preparation.of(claim, device -> CdiEdits.none().withEnv("DEVICE", device.name()));
  }

  @Override
  public void unprepare(HeldClaim claim) {
    System.out.println("reset " + claim.devices() + " of " + claim.name());
  }
}
