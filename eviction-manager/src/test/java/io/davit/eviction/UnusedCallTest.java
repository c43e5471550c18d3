package io.davit.eviction;

import static io.davit.eviction.WirePlugin.forced;
import static org.assertj.core.api.Assertions.assertThat;

import io.davit.core.PluginStatus;
import io.davit.core.PodView;
import io.davit.proto.eviction.EvictionPluginGrpc;
import io.davit.proto.eviction.GetEvictPodsRequest;
import io.davit.proto.eviction.GetThresholdMetRequest;
import io.davit.skeleton.Eviction;
import io.davit.skeleton.EvictionPlugin;
import io.davit.skeleton.Evictions;
import io.davit.skeleton.PluginRegistrationWrapper;
import io.grpc.Status;
import java.lang.reflect.Proxy;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.junit.jupiter.api.Test;

/** Pods are not sent to a call that the plugin does not use. */
class UnusedCallTest extends Rig {
  private final WirePlugin plugin = new WirePlugin("plugin");

  @Test
  void aCallThatThePluginDeclaresUnusedIsLeftOut() {
    plugin.unusedCall = EvictionPluginGrpc.getThresholdMetMethod().getFullMethodName();
    start(plugin.names(forced(put("web"))));

    assertThat(round()).containsExactly("web");

    assertThat(plugin.requests(GetThresholdMetRequest.class)).isEmpty();
    assertThat(problems()).isEmpty();
  }

  @Test
  void anUnimplementedCallIsTriedOnceAMinute() {
    plugin.fails("ThresholdMet", Status.UNIMPLEMENTED.asRuntimeException());
    start(plugin);

    round();
    round();

    assertThat(plugin.requests(GetEvictPodsRequest.class)).hasSize(2);
    assertThat(plugin.requests(GetThresholdMetRequest.class)).hasSize(1);
    assertThat(problems()).singleElement().asString().contains("UNIMPLEMENTED");

    plugin.gates.clear();
    while (!problems().isEmpty()) {
      assertThat(rounds()).isLessThan(70);
      round();
    }
  }

  @Test
  void aPluginBehindAProxyGetsTheCallsThatItImplements() {
    EvictionPlugin target =
        new EvictionPlugin() {
          @Override
          public String name() {
            return "proxied";
          }

          @Override
          public Evictions evictPods(List<PodView> pods) {
            return Evictions.of(List.of(Eviction.forced(pods.getFirst(), "asked")));
          }
        };
    Set<String> called = ConcurrentHashMap.newKeySet();
    EvictionPlugin proxy =
        (EvictionPlugin)
            Proxy.newProxyInstance(
                getClass().getClassLoader(),
                new Class<?>[] {EvictionPlugin.class},
                (_, method, args) -> {
                  called.add(method.getName());
                  return method.invoke(target, args);
                });
    put("web");
    sandbox.start(PluginRegistrationWrapper.builder(proxy).pluginDir(pluginDir).build());
    start();
    await().until(() -> manager.plugins().stream().anyMatch(PluginStatus::registered));

    assertThat(round()).containsExactly("web");

    assertThat(called).contains("evictPods").doesNotContain("thresholdMet");
  }
}
