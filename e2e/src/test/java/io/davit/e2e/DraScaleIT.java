package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.davit.core.internal.ComponentRuntime;
import io.davit.dra.DraDriverManager;
import io.davit.e2e.bench.subject.BenchManyDraDevices;
import io.davit.kube.internal.KubeApi;
import io.davit.kube.internal.http.Resource;
import io.davit.kube.internal.watch.Watch;
import io.davit.proto.dra.Claim;
import io.davit.proto.dra.DRAPluginGrpc;
import io.davit.proto.dra.NodePrepareResourcesRequest;
import io.grpc.ManagedChannel;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/** Many devices and claims against the real API server. Prints what they cost. */
class DraScaleIT {
  @RegisterExtension static final RealNode node = new RealNode();

  private static final Resource SLICES = new Resource("resource.k8s.io", "v1", "resourceslices");
  private static final Resource CLAIMS = new Resource("resource.k8s.io", "v1", "resourceclaims");

  @Test
  void publishesAThousandDevicesAndPreparesTwoHundredClaims(@TempDir Path state) throws Exception {
    ScriptedDraDriver driver = new ScriptedDraDriver(1);
    try (ComponentRuntime runtime = ComponentRuntime.standalone("test");
        DraDriverManager manager = DraDriverManager.builder().add(driver).stateDir(state).build()) {
      KubeApi api = KubeApi.of(runtime, null);
      manager.start();
      manager.awaitReady(Duration.ofMinutes(1));

      try (Watch<Integer> sizes =
          api.watch(
              SLICES,
              "spec.driver=" + DraIT.DRIVER,
              slice -> slice.at("/spec/devices").size(),
              () -> {})) {
        for (int round = 0; round < 3; round++) {
          resize(driver, sizes, 1);
          long start = System.nanoTime();
          resize(driver, sizes, 1000);
          System.out.printf("1,000 devices published in %.0f ms%n", millisSince(start));
          assertThat(sizes.items()).hasSize(16);
        }
      }

      ManagedChannel channel =
          runtime.transport().dial(manager.plugins().get(0).socket().orElseThrow());
      List<Double> times = new ArrayList<>();
      for (int i = 0; i < 200; i++) {
        Claim claim = allocate(api, i);
        long start = System.nanoTime();
        var response =
            DRAPluginGrpc.newBlockingStub(channel)
                .nodePrepareResources(
                    NodePrepareResourcesRequest.newBuilder().addClaims(claim).build());
        times.add(millisSince(start));
        assertThat(response.getClaimsOrThrow(claim.getUid()).getDevicesList()).hasSize(1);
      }
      channel.shutdownNow();
      List<Double> sorted = times.stream().sorted().toList();
      System.out.printf(
          "prepare: first %.1f ms, median %.1f ms, p99 %.1f ms%n",
          times.get(0), sorted.get(100), sorted.get(197));
      assertThat(manager.heldClaims(DraIT.DRIVER)).hasSize(200);
    }
  }

  @Test
  void tenThousandDevicesFitTheManifestsMemoryAndOneChangeIsOneWrite() throws IOException {
    String registry = RealNode.KUBELET_DIR.resolve("plugins_registry").toString();
    // Half of the manifest's limit of 192 MiB, as jvm.options has it.
    Launch launch =
        Launch.mainClass(BenchManyDraDevices.class, registry, "10000")
            .jvm("@../examples/jvm.options", "-Xmx96m");
    published(launch).kill();
    Program restarted = published(launch);

    restarted.send("break 5000");

    String slice = "/apis/resource.k8s.io/v1/resourceslices/" + lastWritten(158);
    assertThat(node.api(slice).findValues("taints")).hasSize(1);
    restarted.send("writes");
    assertThat(restarted.awaitOutput("writes ").stdout()).contains("writes 1\n");
    Files.readAllLines(Path.of("/proc/" + restarted.pid() + "/status")).stream()
        .filter(line -> line.matches("(VmHWM|RssAnon).*"))
        .forEach(System.out::println);
  }

  private static Program published(Launch launch) {
    Program driver = node.start(launch);
    driver.send("publish");
    await()
        .atMost(Duration.ofMinutes(5))
        .until(() -> !driver.isAlive() || driver.stdout().contains("published"));
    assertThat(driver.output()).contains("published");
    return driver;
  }

  /** Waits until so many slices of the large driver have been written, and names the last. */
  private static String lastWritten(int writes) {
    return await()
        .until(
            () ->
                node.audit().stream()
                    .filter(event -> event.name().contains(BenchManyDraDevices.NAME))
                    .filter(event -> event.isWrite() && !event.uri().contains("dryRun"))
                    .toList(),
            events -> events.size() >= writes)
        .getLast()
        .name();
  }

  private static void resize(ScriptedDraDriver driver, Watch<Integer> sizes, int count) {
    driver.resize(count);
    await()
        .pollInterval(Duration.ofMillis(5))
        .until(() -> sizes.items().values().stream().mapToInt(size -> size).sum() == count);
  }

  private static Claim allocate(KubeApi api, int index) {
    String json =
        """
        {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaim",
         "metadata": {"namespace": "default", "name": "claim-%1$d"},
         "spec": {"devices": {"requests": [{"name": "dev", "exactly": {"deviceClassName": "any"}}]}},
         "status": {"allocation": {"devices": {"results": [
           {"request": "dev", "driver": "dra.example.com", "pool": "node-1", "device": "dev-%1$d"}]}}}}
        """
            .formatted(index);
    ObjectNode wanted = JsonMapper.shared().readValue(json, ObjectNode.class);
    ObjectNode claim = api.create(CLAIMS, wanted).join();
    api.updateStatus(CLAIMS, claim.set("status", wanted.path("status"))).join();
    return Claim.newBuilder()
        .setNamespace("default")
        .setName("claim-" + index)
        .setUid(claim.at("/metadata/uid").asString())
        .build();
  }

  private static double millisSince(long start) {
    return (System.nanoTime() - start) / 1e6;
  }
}
