package io.davit.skeleton.internal;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.core.internal.Env;
import io.davit.core.internal.Futures;
import io.davit.skeleton.EvictionPlugin;
import io.davit.skeleton.QrmPlugin;
import io.davit.skeleton.ReporterPlugin;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class RehearsalTest {
  private static final Duration PATIENCE = Duration.ofSeconds(60);
  private static final PluginTimings HASTY =
      PluginTimings.DEFAULT.withCallTimeout(Duration.ofNanos(1));

  private final Env env = Env.standalone("test");
  private final List<String> called = new CopyOnWriteArrayList<>();

  @AfterEach
  void close() {
    env.close();
  }

  private <T> T recording(Class<T> kind) {
    return kind.cast(
        Proxy.newProxyInstance(
            kind.getClassLoader(),
            new Class<?>[] {kind},
            (plugin, method, arguments) -> {
              called.add(method.getName());
              return "author";
            }));
  }

  @Test
  void everyMethodOfEveryKindIsAnsweredWithoutTheAuthorsCode() {
    List<PluginService> services =
        List.of(
            new EvictionService(env, recording(EvictionPlugin.class), HASTY),
            new ReporterService(env, recording(ReporterPlugin.class), HASTY),
            new QrmService(env, recording(QrmPlugin.class), HASTY));
    called.clear();

    for (PluginService service : services) {
      assertThat(Futures.await(service.warmUp(null), PATIENCE)).as(service.type()).isEqualTo(true);
    }
    assertThat(called).isEmpty();
  }

  @Test
  void aFailedRehearsalStopsNothingAndIsNotRepeated() {
    Rehearsal rehearsal =
        new Rehearsal(
            env,
            timings -> {
              called.add("script");
              throw new IllegalStateException("expected");
            });

    assertThat(Futures.await(rehearsal.once(), PATIENCE)).isFalse();
    assertThat(Futures.await(rehearsal.once(), PATIENCE)).isFalse();
    assertThat(called).containsExactly("script");
  }
}
