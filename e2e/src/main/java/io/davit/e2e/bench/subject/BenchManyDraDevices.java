package io.davit.e2e.bench.subject;

import io.davit.dra.DraClaim;
import io.davit.dra.DraDevice;
import io.davit.dra.DraDriver;
import io.davit.dra.DraDriverManager;
import io.davit.dra.HeldClaim;
import io.davit.dra.Preparation;
import io.davit.skeleton.Health;
import io.davit.skeleton.PluginContext;
import io.micrometer.core.instrument.Counter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;

/**
 * A DRA driver whose devices have eight attributes, and are made anew at each poll. Arguments: DIR,
 * beside which it keeps its state, and COUNT. The command {@code publish} waits until all are
 * published, {@code break N} makes only that one unhealthy, and {@code writes} counts slice writes.
 */
public final class BenchManyDraDevices implements DraDriver {
  public static final String NAME = "many.example.com";

  private final int count;
  private volatile int broken = -1;
  private volatile Runnable changed = () -> {};

  private BenchManyDraDevices(int count) {
    this.count = count;
  }

  public static void main(String[] args) throws Exception {
    Path dir = Path.of(args[0]);
    BenchManyDraDevices driver = new BenchManyDraDevices(Integer.parseInt(args[1]));
    MeterRegistry meters = new SimpleMeterRegistry();
    DraDriverManager manager =
        DraDriverManager.builder()
            .add(driver)
            .pluginDir(dir)
            .stateDir(dir.resolveSibling("state"))
            .meterRegistry(meters)
            .build();
    Lines.run(
        manager,
        words -> {
          switch (words[0]) {
            case "publish" -> {
              manager.awaitReady(Duration.ofMinutes(5));
              Lines.say("published", Lines.now());
            }
            case "break" -> {
              driver.broken = Integer.parseInt(words[1]);
              driver.changed.run();
            }
            default -> {
              var counters = meters.find("dra_slice_writes").counters();
              Lines.say("writes", (long) counters.stream().mapToDouble(Counter::count).sum());
            }
          }
        });
  }

  @Override
  public String name() {
    return NAME;
  }

  @Override
  public void start(PluginContext context) {
    changed = context::changed;
  }

  @Override
  public List<DraDevice> devices() {
    return IntStream.range(0, count).mapToObj(this::device).toList();
  }

  private DraDevice device(int index) {
    return DraDevice.of("vf-" + index, index == broken ? Health.UNHEALTHY : Health.HEALTHY)
        .withAttribute("index", index)
        .withAttribute("port", index / 128)
        .withAttribute("vendor", "15b3")
        .withAttribute("model", "an adapter with a name of the usual length")
        .withAttribute("serial", "serial-" + index)
        .withAttribute("address", "0000:3b:" + index)
        .withAttribute("rdma", index % 2 == 0)
        .withVersionAttribute("firmware", "22.39.1002");
  }

  @Override
  public Preparation prepare(DraClaim claim) {
    return Preparation.none();
  }

  @Override
  public void unprepare(HeldClaim claim) {}
}
