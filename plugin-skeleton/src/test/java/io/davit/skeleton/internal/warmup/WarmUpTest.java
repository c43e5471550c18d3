package io.davit.skeleton.internal.warmup;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.Futures;
import io.davit.skeleton.EvictionPlugin;
import io.davit.skeleton.QrmPlugin;
import io.davit.skeleton.ReporterPlugin;
import io.davit.skeleton.internal.PluginService;
import io.davit.skeleton.internal.PluginTimings;
import io.davit.skeleton.internal.service.EvictionService;
import io.davit.skeleton.internal.service.QrmService;
import io.davit.skeleton.internal.service.ReporterService;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BiFunction;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class WarmUpTest {
  private static final Duration PATIENCE = Duration.ofSeconds(60);
  private static final PluginTimings HASTY =
      PluginTimings.DEFAULT.withCallTimeout(Duration.ofNanos(1));

  private final ComponentRuntime runtime = ComponentRuntime.standalone("test");
  private final List<String> called = new CopyOnWriteArrayList<>();

  @AfterEach
  void close() {
    runtime.close();
  }

  private <T> T recording(Class<T> kind) {
    return kind.cast(
        Proxy.newProxyInstance(
            kind.getClassLoader(),
            new Class<?>[] {kind},
            (plugin, method, arguments) -> {
              called.add(method.getName());
              return method.isDefault()
                  ? InvocationHandler.invokeDefault(plugin, method, arguments)
                  : "author";
            }));
  }

  @Test
  void everyMethodOfEveryKindIsAnsweredWithoutTheAuthorsCode() {
    Map<PluginService, BiFunction<ComponentRuntime, PluginTimings, WarmUp.Script>> scripts =
        Map.of(
            new EvictionService(runtime, recording(EvictionPlugin.class), HASTY),
            WarmUpEvictionPlugin::script,
            new ReporterService(runtime, recording(ReporterPlugin.class), HASTY),
            WarmUpReporterPlugin::script,
            new QrmService(runtime, recording(QrmPlugin.class), HASTY),
            WarmUpQrmPlugin::script);
    called.clear();

    scripts.forEach((service, script) -> {
      service.warmUpWith(new WarmUp(runtime, own -> script.apply(runtime, own))::once);
      assertThat(Futures.await(service.warmUp(null), PATIENCE)).as(service.type()).isEqualTo(true);
    });
    assertThat(called).isEmpty();
  }

  @Test
  void aFailedWarmUpStopsNothingAndIsNotRepeated() {
    WarmUp warmUp =
        new WarmUp(
            runtime,
            timings -> {
              called.add("script");
              throw new IllegalStateException("expected");
            });

    assertThat(Futures.await(warmUp.once(), PATIENCE)).isFalse();
    assertThat(Futures.await(warmUp.once(), PATIENCE)).isFalse();
    assertThat(called).containsExactly("script");
  }
}
