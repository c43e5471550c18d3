package io.davit.deviceplugin;

import static io.davit.deviceplugin.TestPlugin.RESOURCE;
import static io.davit.deviceplugin.TestPlugin.awaitProblem;
import static io.davit.deviceplugin.TestPlugin.eventually;
import static io.davit.deviceplugin.TestPlugin.managerFor;
import static io.davit.deviceplugin.TestPlugin.numbered;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.util.concurrent.Uninterruptibles;
import io.davit.core.CheckpointStore;
import io.davit.proto.deviceplugin.DevicePluginOptions;
import io.davit.skeleton.PluginContext;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.FakeKubelet;
import io.davit.testkit.Sandbox;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.io.IOException;
import java.lang.reflect.Proxy;
import java.nio.file.Files;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** What one plugin does, or is wrapped in, reaches no other and leaves nothing behind. */
@ExtendWith(DavitExtension.class)
class IsolationTest {
  private static final class WithContext extends TestPlugin {
    final CompletableFuture<PluginContext> context = new CompletableFuture<>();

    WithContext(String resource) {
      super(resource, numbered(1));
    }

    @Override
    public void start(PluginContext given) {
      super.start(given);
      context.complete(given);
    }
  }

  @Test
  void aProxiedPluginNeedsNoStateDirectory(Sandbox sandbox, FakeKubelet kubelet)
      throws IOException {
    var target = new TestPlugin(2);
    var proxy =
        (DevicePlugin)
            Proxy.newProxyInstance(
                getClass().getClassLoader(),
                new Class<?>[] {DevicePlugin.class},
                (self, method, arguments) -> method.invoke(target, arguments));
    var unusable = Files.createFile(sandbox.dir().resolve("file")).resolve("state");

    sandbox.start(managerFor(kubelet).stateDir(unusable).add(proxy).build());

    assertThat(kubelet.awaitAllocatable(RESOURCE, 2).options())
        .isEqualTo(DevicePluginOptions.getDefaultInstance());
  }

  @Test
  void pollingOutlastsAnExceptionThatCannotBeRead(Sandbox sandbox, FakeKubelet kubelet) {
    var plugin = new TestPlugin(2);
    var manager = sandbox.start(managerFor(kubelet).add(plugin).build());
    kubelet.awaitAllocatable(RESOURCE, 2);

    plugin.probe(() -> {
      throw new IllegalArgumentException() {
        @Override
        public String getMessage() {
          throw new IllegalStateException();
        }
      };
    });

    awaitProblem(manager, "devices of " + RESOURCE + " failed");
    plugin.offer(numbered(3));
    kubelet.awaitAllocatable(RESOURCE, 3);
  }

  @Test
  void aScheduledTaskMayBlockAndIsInterruptedAtTheStop(Sandbox sandbox, FakeKubelet kubelet) {
    var plugin = new WithContext(RESOURCE);
    var manager = sandbox.start(managerFor(kubelet).add(plugin).build());
    var blocked = new CountDownLatch(1);
    var interrupted = new CountDownLatch(1);
    var _ =
        plugin
            .context
            .join()
            .scheduler()
            .schedule(
                Duration.ZERO,
                () -> {
                  try {
                    blocked.countDown();
                    new CountDownLatch(1).await();
                  } catch (InterruptedException e) {
                    interrupted.countDown();
                  }
                });
    Uninterruptibles.awaitUninterruptibly(blocked);

    kubelet.restart();
    kubelet.awaitAllocatable(RESOURCE, 1);

    manager.remove(RESOURCE);
    eventually().until(() -> interrupted.getCount() == 0);
  }

  @Test
  void eachPluginHasItsOwnCheckpointsAndFindsItsOldOnes(Sandbox sandbox, FakeKubelet kubelet)
      throws IOException {
    var state = sandbox.dir().resolve("old");
    CheckpointStore.open(state).write("earlier", 1, "kept".getBytes(UTF_8));
    var a = new WithContext("example.com/a");
    var b = new WithContext("example.com/b");
    var manager = sandbox.start(managerFor(kubelet).stateDir(state).add(a).add(b).build());
    CheckpointStore ofA = a.context.join().checkpoints();

    ofA.write("state", 1, "a".getBytes(UTF_8));
    b.context.join().checkpoints().write("state", 1, "b".getBytes(UTF_8));

    assertThat(ofA.read("state", 1).orElseThrow().payload()).asString(UTF_8).isEqualTo("a");
    assertThat(ofA.read("earlier", 1).orElseThrow().payload()).asString(UTF_8).isEqualTo("kept");
    assertThat(a.context.join().find(DevicePluginManager.class)).contains(manager);
  }

  @Test
  void aRemovedPluginsMetersEnd(Sandbox sandbox, FakeKubelet kubelet) {
    var meters = new SimpleMeterRegistry();
    var plugin = new TestPlugin(2);
    var manager = sandbox.start(managerFor(kubelet).meterRegistry(meters).add(plugin).build());
    kubelet.awaitAllocatable(RESOURCE, 2);
    plugin.offer(List.of(Device.of("twin"), Device.of("twin")));
    awaitProblem(manager, "appears twice");
    plugin.offer(null);
    awaitProblem(manager, "returned null");

    manager.remove(RESOURCE);

    assertThat(meters.getMeters()).noneMatch(meter -> meter.getId().toString().contains(RESOURCE));
  }
}
