package io.davit.deviceplugin;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.davit.core.Component;
import io.davit.skeleton.PluginContext;
import io.davit.testkit.FakeClock;
import io.davit.testkit.FakeKubelet;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.awaitility.core.ConditionFactory;

/** A plugin whose devices a test sets. */
class TestPlugin implements DevicePlugin {
  static final String RESOURCE = "example.com/widget";

  final AtomicInteger polls = new AtomicInteger();
  final AtomicInteger stops = new AtomicInteger();
  private final String resourceName;
  private volatile Callable<List<Device>> probe;
  private volatile Runnable changed = () -> {};

  TestPlugin(int count) {
    this(RESOURCE, numbered(count));
  }

  TestPlugin(String resourceName, List<Device> devices) {
    this.resourceName = resourceName;
    probe = () -> devices;
  }

  static List<Device> numbered(int count) {
    return IntStream.range(0, count).mapToObj(i -> Device.of("w" + i)).toList();
  }

  /** Its calls cannot time out, however slow the machine or fast the fake clock. */
  static DevicePluginManager.Builder managerFor(FakeKubelet kubelet) {
    return DevicePluginManager.builder()
        .pluginDir(kubelet.devicePluginDir())
        .stateDir(kubelet.rootDir().resolveSibling("state"))
        .callTimeout(Duration.ofDays(1000));
  }

  static ConditionFactory eventually() {
    return await()
        .atMost(Duration.ofMinutes(1))
        .pollDelay(Duration.ZERO)
        .pollInterval(Duration.ofMillis(2));
  }

  /** Moves the clock a step at a time until the condition holds. */
  static void advanceUntil(FakeClock clock, Duration step, Callable<Boolean> condition) {
    eventually()
        .until(() -> {
          boolean met = condition.call();
          clock.advance(met ? Duration.ZERO : step);
          return met;
        });
  }

  static void awaitProblem(Component component, String text) {
    eventually()
        .untilAsserted(() -> assertThat(component.health().problems().toString()).contains(text));
  }

  void offer(List<Device> devices) {
    probe(() -> devices);
  }

  void probe(Callable<List<Device>> next) {
    probe = next;
    changed.run();
  }

  @Override
  public String resourceName() {
    return resourceName;
  }

  @Override
  public void start(PluginContext context) {
    changed = context::changed;
  }

  @Override
  public void stop() {
    stops.incrementAndGet();
  }

  @Override
  public List<Device> devices() throws Exception {
    polls.incrementAndGet();
    return probe.call();
  }
}
