package io.davit.examples;

import io.davit.dra.AllocatedDevice;
import io.davit.dra.CounterSet;
import io.davit.dra.DraClaim;
import io.davit.dra.DraDevice;
import io.davit.dra.DraDriver;
import io.davit.dra.HeldClaim;
import io.davit.dra.Preparation;
import io.davit.dra.RequestPolicy;
import io.davit.dra.TaintEffect;
import io.davit.skeleton.CdiEdits;
import java.util.List;
import java.util.Locale;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Made-up GPUs. A claim gets a whole one, a share of its memory, or one of its two halves. */
record GpuDriver(int count, List<Integer> tainted) implements DraDriver {
  record Settings(boolean graphics) {}

  @Override
  public String name() {
    return "gpu.example.com";
  }

  @Override
  public List<DraDevice> devices() {
    return IntStream.range(0, count).boxed().flatMap(this::devicesOf).toList();
  }

  private Stream<DraDevice> devicesOf(int index) {
    CounterSet card = CounterSet.of("gpu-" + index).withCounter("memory", "80Gi");
    RequestPolicy steps = RequestPolicy.defaultOf("80Gi").withRange("10Gi", "80Gi", "10Gi");
    DraDevice gpu = device(index, "", "gpu").withSharedCapacity("memory", "80Gi", steps);
    return Stream.of(
        gpu.consumingAll(card),
        device(index, "-a", "partition").consuming(card, "memory", "40Gi"),
        device(index, "-b", "partition").consuming(card, "memory", "40Gi"));
  }

  private DraDevice device(int index, String suffix, String type) {
    DraDevice device = DraDevice.of("gpu-" + index + suffix).withAttribute("index", index);
    if (tainted.contains(index)) {
      device = device.withTaint("gpu.example.com/repair", "", TaintEffect.NO_SCHEDULE);
    }
    return device.withAttribute("type", type);
  }

  @Override
  public Preparation prepare(DraClaim claim) {
    return Preparation.of(claim, device -> edits(claim, device));
  }

  private static CdiEdits edits(DraClaim claim, AllocatedDevice device) {
    Settings settings = claim.parameters(device, new Settings(false));
    String prefix = device.name().toUpperCase(Locale.ROOT).replace('-', '_');
    CdiEdits edits = CdiEdits.none().withEnv("GPUS", device.name());
    if (device.shareId().isPresent()) {
      edits = edits.withEnv(prefix + "_MEMORY", "" + device.consumedCapacity().get("memory"));
    }
    return settings.graphics() ? edits.withEnv(prefix + "_GRAPHICS", "1") : edits;
  }

  @Override
  public void unprepare(HeldClaim claim) {} // A real driver removes its partitions here.
}
