package io.davit.skeleton.internal;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.read.ListAppender;
import io.davit.core.PluginStatus;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.Settings;
import io.davit.skeleton.PluginContext;
import io.davit.skeleton.ReporterPlugin;
import io.davit.skeleton.internal.route.Route;
import io.davit.skeleton.internal.route.SocketKeeper;
import io.davit.skeleton.internal.service.ReporterService;
import io.davit.testkit.FakeClock;
import io.grpc.ManagedChannel;
import io.grpc.ServerServiceDefinition;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.awaitility.core.ConditionFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.slf4j.LoggerFactory;

/** Server crashes, which no public call can cause. */
class PluginRunnerTest implements ReporterPlugin, SocketKeeper.Owner {
  @TempDir Path dir;
  private final FakeClock clock = new FakeClock();
  private final SimpleMeterRegistry meters = new SimpleMeterRegistry();
  private final AtomicInteger starts = new AtomicInteger();
  private volatile SocketKeeper keeper;

  @Test
  void aCrashedServerIsReboundAndRepeatedCrashesRestartThePlugin() {
    Settings settings = new Settings();
    settings.scheduler = clock;
    settings.meterRegistry = meters;
    try (ComponentRuntime runtime = ComponentRuntime.standalone("test", settings)) {
      PluginRunner runner =
          new PluginRunner(
              runtime,
              new ReporterService(runtime, this, PluginTimings.DEFAULT),
              List.of(dir),
              at -> route(runtime, at));
      runner.start();
      // Time stands still for the start, which would otherwise run out of it.
      eventually().until(() -> runtime.loop().call(runner::health).ready());
      for (int crash = 1; crash <= 7; crash++) {
        assertThat(starts.get()).isLessThanOrEqualTo(1);
        eventually()
            .until(() -> {
              clock.advance(Duration.ofSeconds(1));
              return runtime.loop().call(keeper::server).isPresent();
            });
        runtime.loop().call(keeper::server).orElseThrow().abort();
        int expected = crash;
        eventually().until(() -> meters.counter("plugin_restart").count() == expected);
        if (crash < 7) {
          assertThat(runtime.loop().call(runner::health).live()).isFalse();
        }
      }
      eventually().until(() -> starts.get() == 2 && runtime.loop().call(runner::health).ready());
      PluginRunner.closeAll(List.of(runner));
      assertThat(dir).isEmptyDirectory();
      assertThat(clock.pendingTimers()).isZero();
    }
  }

  private static ConditionFactory eventually() {
    return await().pollInterval(Duration.ofMillis(5)).atMost(Duration.ofSeconds(60));
  }

  private Route route(ComponentRuntime runtime, Path at) {
    SocketKeeper own = new SocketKeeper(runtime, at, "p", "T", false, this);
    keeper = own;
    return new Route() {
      @Override
      public void start(Runnable onCrash) {
        own.start(onCrash);
      }

      @Override
      public CompletableFuture<?> close() {
        return own.close();
      }

      @Override
      public PluginStatus status() {
        return new PluginStatus("T", "p", Optional.empty(), own.server().isPresent(), List.of());
      }

      @Override
      public boolean broken() {
        return own.problem().isPresent();
      }
    };
  }

  @Override
  public String name() {
    return "p";
  }

  @Override
  public void start(PluginContext context) {
    starts.incrementAndGet();
  }

  @Override
  public List<io.davit.proto.reporter.ReportContent> report() {
    return List.of();
  }

  @Override
  public List<ServerServiceDefinition> services() {
    return List.of();
  }

  @Override
  public CompletableFuture<?> selfCheck(ManagedChannel channel) {
    return CompletableFuture.completedFuture(true);
  }

  @Override
  public void changed() {}

  @Test
  void aServiceThatCannotOpenIsLoggedOnce() {
    ListAppender<ILoggingEvent> logged = new ListAppender<>();
    Logger logger = (Logger) LoggerFactory.getLogger(PluginRunner.class);
    logged.start();
    logger.addAppender(logged);
    Settings settings = new Settings();
    settings.scheduler = clock;
    try (ComponentRuntime runtime = ComponentRuntime.standalone("test", settings)) {
      PluginService service =
          new PluginService(runtime, "T", this, PluginTimings.DEFAULT) {
            @Override
            public List<ServerServiceDefinition> services() {
              return List.of();
            }

            @Override
            public CompletableFuture<?> open() {
              return CompletableFuture.failedFuture(new IOException("no disk"));
            }
          };
      PluginRunner runner =
          new PluginRunner(runtime, service, List.of(dir), at -> route(runtime, at));
      runner.start();
      eventually()
          .until(() -> {
            clock.advance(Duration.ofSeconds(1));
            return starts.get() > 3;
          });
      PluginRunner.closeAll(List.of(runner));
      assertThat(logged.list)
          .filteredOn(line -> line.getLevel().isGreaterOrEqual(Level.WARN))
          .singleElement()
          .asString()
          .contains("p cannot start: no disk");
    } finally {
      logger.detachAppender(logged);
    }
  }
}
