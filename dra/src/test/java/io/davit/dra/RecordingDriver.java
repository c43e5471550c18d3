package io.davit.dra;

import io.davit.skeleton.CdiEdits;
import io.davit.skeleton.PluginContext;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.Function;

/** A driver with devices d0 to d3, whose behaviour a test can replace. */
class RecordingDriver implements DraDriver {
  final List<String> calls = new CopyOnWriteArrayList<>();
  final List<HeldClaim> released = new CopyOnWriteArrayList<>();
  final AtomicInteger listings = new AtomicInteger();
  volatile Callable<List<DraDevice>> devices = () -> Rig.devices(4);
  volatile Function<DraClaim, Preparation> onPrepare = RecordingDriver::setsEnvironment;
  volatile Consumer<HeldClaim> onUnprepare = claim -> {};

  private final String name;
  private volatile PluginContext context;

  RecordingDriver(String name) {
    this.name = name;
  }

  static Preparation setsEnvironment(DraClaim claim) {
    return Preparation.of(claim, device -> CdiEdits.none().withEnv("DEVICE", device.name()));
  }

  void offer(Callable<List<DraDevice>> next) {
    devices = next;
    context.changed();
  }

  @Override
  public String name() {
    return name;
  }

  @Override
  public void start(PluginContext context) {
    this.context = context;
  }

  @Override
  public List<DraDevice> devices() throws Exception {
    listings.incrementAndGet();
    return devices.call();
  }

  @Override
  public Preparation prepare(DraClaim claim) {
    calls.add("prepare " + claim.name());
    return onPrepare.apply(claim);
  }

  @Override
  public void unprepare(HeldClaim claim) {
    calls.add("unprepare " + claim.name());
    onUnprepare.accept(claim);
    released.add(claim);
  }
}
