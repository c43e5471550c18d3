package io.davit.e2e.bench.subject;

import io.davit.dra.DraClaim;
import io.davit.dra.DraDevice;
import io.davit.dra.DraDriver;
import io.davit.dra.DraDriverManager;
import io.davit.dra.HeldClaim;
import io.davit.dra.Preparation;
import java.nio.file.Path;
import java.util.List;

/** A DRA driver that does no work of its own. Argument: DIR, beside which it keeps its state. */
public final class BenchDraDriver implements DraDriver {
  public static void main(String[] args) throws Exception {
    Path dir = Path.of(args[0]);
    Lines.run(
        DraDriverManager.builder()
            .add(new BenchDraDriver())
            .pluginDir(dir)
            .stateDir(dir.resolveSibling("state"))
            .cdiDir(dir.resolveSibling("cdi"))
            .build());
  }

  @Override
  public String name() {
    return "bench.example.com";
  }

  @Override
  public List<DraDevice> devices() {
    return List.of(DraDevice.of("dev-0"));
  }

  @Override
  public Preparation prepare(DraClaim claim) {
    return Preparation.none();
  }

  @Override
  public void unprepare(HeldClaim claim) {}
}
