package io.davit.examples;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.util.concurrent.Uninterruptibles;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.Checkpoint;
import io.davit.core.CheckpointStore;
import io.davit.core.Component;
import io.davit.core.PodView;
import io.davit.deviceplugin.Device;
import io.davit.deviceplugin.DevicePlugin;
import io.davit.deviceplugin.DevicePluginManager;
import io.davit.dra.AllocatedDevice;
import io.davit.dra.DraClaim;
import io.davit.dra.DraDevice;
import io.davit.dra.DraDriver;
import io.davit.dra.DraDriverManager;
import io.davit.dra.HeldClaim;
import io.davit.dra.Preparation;
import io.davit.eviction.EvictionManager;
import io.davit.kube.KubeClients;
import io.davit.proto.dra.Claim;
import io.davit.proto.dra.NodeUnprepareResourcesRequest;
import io.davit.proto.dra.NodeUnprepareResourcesResponse;
import io.davit.proto.qrm.GetResourcesAllocationRequest;
import io.davit.proto.qrm.ResourceAllocationInfo;
import io.davit.proto.reporter.FieldType;
import io.davit.proto.reporter.GetReportContentResponse;
import io.davit.proto.reporter.ReportContent;
import io.davit.reporter.Endpoint;
import io.davit.reporter.ReporterManager;
import io.davit.resource.ResourceManager;
import io.davit.skeleton.CpuSet;
import io.davit.skeleton.DeviceHolder;
import io.davit.skeleton.EvictionCondition;
import io.davit.skeleton.EvictionPlugin;
import io.davit.skeleton.Evictions;
import io.davit.skeleton.PluginRegistrationWrapper;
import io.davit.skeleton.ReporterPlugin;
import io.davit.skeleton.Reports;
import io.davit.spd.ServiceProfileDescriptor;
import io.davit.spd.SpdFetcher;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.FakeApiServer;
import io.davit.testkit.FakeKatalyst;
import io.davit.testkit.PodBuilder;
import io.davit.testkit.QrmRequestBuilder;
import io.davit.testkit.Sandbox;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.stream.Stream;
import org.awaitility.Awaitility;
import org.awaitility.core.ConditionFactory;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Opens, through the real components, a checkpoint of each kind as a release wrote it. Never change
 * a release's files. For a new release, run this class with {@code -Ddavit.record=VERSION}, and add
 * that version to the source below.
 */
@ParameterizedClass
@ValueSource(strings = "0.1.0")
@ExtendWith(DavitExtension.class)
class CheckpointFixturesTest {
  private static final Path FIXTURES = Path.of("src/test/resources/checkpoints");
  private static final String NODE = "node-1";
  private static final String CARD = "example.com/card";
  private static final String DRIVER = "dra.example.com";
  private static final String CNRS = "customnoderesources";
  private static final ReportContent RACK = Reports.nodeResourceLabels(Map.of("rack", "r7"));

  @Parameter private String release;

  private final List<String> calls = new CopyOnWriteArrayList<>();
  private final CountDownLatch recorded = new CountDownLatch(1);
  private Sandbox sandbox;
  private FakeApiServer api;
  private KubernetesClient client;
  private Path stateDir;

  @BeforeEach
  void copyTheFiles(Sandbox sandbox) throws IOException {
    this.sandbox = sandbox;
    api = sandbox.apiServer();
    client = sandbox.closeAfter(KubeClients.forUrl(api.url()));
    stateDir = Files.createDirectory(sandbox.dir().resolve("state"));
    try (Stream<Path> files = Files.list(FIXTURES.resolve(release))) {
      for (Path file : files.toList()) {
        Files.copy(file, stateDir.resolve(file.getFileName()));
      }
    }
    // An upgrade needs no reboot, so the components are to take the files for this boot's.
    copy(CheckpointStore.open(stateDir), CheckpointStore.open(stateDir));
  }

  private static void copy(CheckpointStore from, CheckpointStore to) throws IOException {
    for (String name : from.names("")) {
      Checkpoint saved = from.read(name, Integer.MAX_VALUE).orElseThrow();
      to.write(name, saved.version(), saved.payload());
    }
  }

  @Test
  void aReportComesBackAndWhatWasPublishedOfItIsStillTheAgents() throws IOException {
    api.put(
        CNRS,
        "{\"metadata\": {\"name\": \"node-1\", \"labels\": {\"rack\": \"r7\", \"theirs\": \"x\"}}}");
    ReporterManager manager = sandbox.start(here(reporterManager()).build());

    assertThat(manager.endpoint("racks").flatMap(Endpoint::cache).orElseThrow().getContentList())
        .containsExactly(RACK);

    // Without the report, only the record of owned fields can say whose the label is.
    manager.close();
    assertThat(CheckpointStore.open(stateDir).delete("report/racks")).isTrue();
    sandbox.start(here(reporterManager()).build());
    soon()
        .untilAsserted(() -> {
          sandbox.clock().advance(Duration.ofSeconds(1));
          assertThat(labels()).containsExactly("theirs");
        });
  }

  @Test
  void theLastGoodValueStandsInForABadOne() throws IOException {
    ReportContent bad = Reports.field(Reports.NODE_RESOURCE, FieldType.Metadata, "Labels", "{");
    CheckpointStore.open(stateDir)
        .write(
            "report/racks",
            1,
            GetReportContentResponse.newBuilder().addContent(bad).build().toByteArray());
    api.put(CNRS, "{\"metadata\": {\"name\": \"node-1\"}}");
    sandbox.start(here(reporterManager()).build());

    soon()
        .untilAsserted(() -> {
          sandbox.clock().advance(Duration.ofMillis(50));
          assertThat(labels()).containsExactly("rack");
        });
  }

  @Test
  void aProfileIsServedWithTheApiServerDown() {
    api.stop();
    SpdFetcher fetcher = sandbox.start(here(SpdFetcher.builder().client(client)).build());

    ServiceProfileDescriptor profile = fetcher.lookup("default", "web").profile().orElseThrow();
    assertThat(profile.hash()).isEqualTo("abc123");
    assertThat(profile.toJson()).contains("\"baselinePercent\":25");
  }

  @Test
  void theResourceManagerKnowsWhatAPodHolds() {
    api.stop();
    ResourceManager manager = sandbox.start(here(resourceManager()).build());

    assertThat(manager.allocations("pod-uid").get("main").get("cpu"))
        .returns("1-2", ResourceAllocationInfo::getAllocationResult)
        .returns("CpusetCpus", ResourceAllocationInfo::getOciPropertyName)
        .returns(2.0, ResourceAllocationInfo::getAllocatedQuantity);
  }

  @Test
  void theTaintsOfEvictionConditionsAreStillReported() {
    FakeKatalyst host = serveTaints(EvictionManager.builder().build());

    assertThat(host.reporter("cnr-taint-reporter").field("Taints").orElseThrow())
        .contains("node.katalyst.kubewharf.io/Busy", "NoSchedule");
  }

  @Test
  void cpuPinningKeepsItsCpusTaken() {
    FakeKatalyst host = sandbox.katalyst();
    sandbox.start(pinning().pluginDir(host.pluginDir()).stateDir(stateDir).build());

    var answer = host.qrm("cpu").allocate(QrmRequestBuilder.request("cpu", 1).pod("next").build());
    assertThat(
            answer.getAllocationResult().getResourceAllocationOrThrow("cpu").getAllocationResult())
        .isEqualTo("3");
    assertThat(
            host.qrm("cpu")
                .getResourcesAllocation(GetResourcesAllocationRequest.getDefaultInstance())
                .getPodResourcesOrThrow("pod-uid")
                .getContainerResourcesOrThrow("main")
                .getResourceAllocationOrThrow("cpu")
                .getAllocationResult())
        .isEqualTo("1-2");
  }

  @Test
  void aDevicesLastHolderIsReleased() {
    startCards();
    sandbox.kubelet().admit("next", CARD, 1);

    assertThat(calls).containsExactly("released default/holder/main [card0]");
  }

  @Test
  void aPreparedClaimIsAnsweredAndUnpreparedFromItsRecord() throws IOException {
    api.stop();
    DraDriverManager manager = startDriver();
    HeldClaim held = held(manager, "ready");

    assertThat(sandbox.kubelet().prepare("pod", DRIVER, reference(held)).get(held.uid()))
        .singleElement()
        .satisfies(device -> {
          assertThat(device.getDeviceName()).isEqualTo("dev-0");
          assertThat(device.getRequestNamesList()).containsExactly("dev");
          assertThat(device.getCdiDeviceIdsList()).containsExactly("example.com/gpu=dev-0");
        });
    sandbox.kubelet().deletePod("pod");
    assertThat(calls).containsExactly("unprepare ready [dev-0]");
  }

  @Test
  void aClaimThatWasUnpreparedWhileBeingPreparedIsReleasedWithoutATrace() throws IOException {
    api.stop();
    HeldClaim held = held(startDriver(), "late");
    CheckpointStore store = CheckpointStore.open(stateDir);
    assertThat(store.names("dra/")).filteredOn(name -> name.endsWith(held.uid())).hasSize(2);

    assertThat(unprepare(reference(held)).getClaimsOrThrow(held.uid()).getError()).isEmpty();
    assertThat(calls).containsExactly("unprepare late [dev-1]");
    assertThat(store.names("dra/")).noneMatch(name -> name.endsWith(held.uid()));
  }

  /** Has today's components write one checkpoint of each kind. */
  @Test
  @EnabledIfSystemProperty(named = "davit.record", matches = ".+")
  void recordsARelease() throws Exception {
    stateDir = sandbox.dir().resolve("new");
    CheckpointStore store = CheckpointStore.open(stateDir);

    ReporterPlugin racks =
        new ReporterPlugin() {
          @Override
          public String name() {
            return "racks";
          }

          @Override
          public List<ReportContent> report() {
            return List.of(RACK);
          }
        };
    sandbox.start(here(reporterManager().add(racks)).build());
    soon().until(() -> api.get(CNRS, "", NODE).isPresent() && labels().contains("rack"));

    api.put(
        "serviceprofiledescriptors",
        """
        {"metadata": {"namespace": "default", "name": "web",
          "annotations": {"spd.katalyst.kubewharf.io/config.hash": "abc123"}},
         "spec": {"baselinePercent": 25}}
        """);
    SpdFetcher fetcher = sandbox.start(here(SpdFetcher.builder().client(client)).build());
    assertThat(fetcher.lookup("default", "web").profile()).isPresent();

    api.put(
        PodBuilder.pod("pinned")
            .uid("pod-uid")
            .nodeName(NODE)
            .container("main", Map.of("cpu", "2"))
            .build());
    sandbox.start(
        here(resourceManager().add(new CpuPinningPlugin(Map.of(0, CpuSet.parse("0-3"))))).build());

    EvictionPlugin busy =
        new EvictionPlugin() {
          @Override
          public String name() {
            return "busy";
          }

          @Override
          public Evictions evictPods(List<PodView> pods) {
            return Evictions.none()
                .withCondition(
                    EvictionCondition.reclaimed("Busy", EvictionCondition.Effect.NO_SCHEDULE));
          }
        };
    serveTaints(
        sandbox.start(
            here(EvictionManager.builder()
                    .add(busy)
                    .client(client)
                    .noticeDir(sandbox.dir().resolve("notices"))
                    .pluginDir(sandbox.dir().resolve("evictors")))
                .build()));

    startCards();
    sandbox.kubelet().admit("holder", CARD, 1);

    Claim ready = api.putClaim("ready", DRIVER, NODE, "dev-0");
    Claim late = api.putClaim("late", DRIVER, NODE, "dev-1");
    startDriver();
    sandbox.kubelet().prepare("ready", DRIVER, ready);
    CompletableFuture<?> preparing =
        CompletableFuture.runAsync(
            () -> sandbox.kubelet().prepare("late", DRIVER, late),
            task -> new Thread(task).start());
    soon().until(() -> calls.contains("prepare late"));
    CompletableFuture<?> unpreparing =
        CompletableFuture.runAsync(() -> unprepare(late), task -> new Thread(task).start());

    soon()
        .untilAsserted(() -> {
          sandbox.clock().advance(Duration.ofMillis(50));
          assertThat(store.names("")).hasSize(11);
        });
    Path target = FIXTURES.resolve(System.getProperty("davit.record"));
    copy(store, CheckpointStore.open(target).withBootId("another-boot"));
    Files.delete(target.resolve(".davit.lock"));
    recorded.countDown();
    CompletableFuture.allOf(preparing, unpreparing).exceptionally(refused -> null).join();
  }

  private <B extends Component.Builder<B>> B here(B builder) {
    return builder.stateDir(stateDir).nodeName(NODE).scheduler(sandbox.clock());
  }

  private ReporterManager.Builder reporterManager() {
    return ReporterManager.builder().client(client).pluginDir(sandbox.dir().resolve("reporters"));
  }

  @CanIgnoreReturnValue
  private FakeKatalyst serveTaints(EvictionManager manager) {
    FakeKatalyst host = sandbox.katalyst();
    sandbox.start(
        PluginRegistrationWrapper.builder(manager.taintReporter())
            .pluginDir(host.pluginDir())
            .stateDir(stateDir)
            .build());
    return host;
  }

  private static PluginRegistrationWrapper.Builder pinning() {
    return PluginRegistrationWrapper.builder(new CpuPinningPlugin(Map.of(0, CpuSet.parse("0-3"))));
  }

  private ResourceManager.Builder resourceManager() {
    return ResourceManager.builder()
        .nri(false)
        .client(client)
        .pluginDir(sandbox.dir().resolve("qrm"))
        .containerLogDir(sandbox.dir().resolve("logs"))
        .numaNodes(CpuSet.of(0))
        .applier((pod, name, id, allocations) -> {});
  }

  private void startCards() {
    DevicePlugin cards =
        new DevicePlugin() {
          @Override
          public String resourceName() {
            return CARD;
          }

          @Override
          public List<Device> devices() {
            return List.of(Device.of("card0"));
          }

          @Override
          public void released(DeviceHolder holder, List<String> ids) {
            calls.add(
                "released %s/%s/%s %s"
                    .formatted(holder.namespace(), holder.pod(), holder.container(), ids));
          }
        };
    sandbox.start(
        here(DevicePluginManager.builder()
                .add(cards)
                .pluginDir(sandbox.kubelet().devicePluginDir()))
            .build());
    sandbox.kubelet().awaitAllocatable(CARD, 1);
  }

  @CanIgnoreReturnValue
  private DraDriverManager startDriver() {
    DraDriver driver =
        new DraDriver() {
          @Override
          public String name() {
            return DRIVER;
          }

          @Override
          public List<DraDevice> devices() {
            return List.of(DraDevice.of("dev-0"), DraDevice.of("dev-1"));
          }

          @Override
          public Preparation prepare(DraClaim claim) {
            calls.add("prepare " + claim.name());
            if (claim.name().equals("late")) {
              Uninterruptibles.awaitUninterruptibly(recorded);
            }
            AllocatedDevice device = claim.devices().get(0);
            return Preparation.none().withCdiDevice(device, "example.com/gpu=" + device.name());
          }

          @Override
          public void unprepare(HeldClaim claim) {
            calls.add("unprepare " + claim.name() + " " + claim.devices());
          }
        };
    DraDriverManager manager =
        sandbox.start(
            here(DraDriverManager.builder()
                    .add(driver)
                    .client(client)
                    .pluginDir(sandbox.kubelet().pluginRegistryDir())
                    .cdiDir(sandbox.dir().resolve("cdi")))
                .build());
    sandbox.kubelet().awaitDraDriver(DRIVER);
    return manager;
  }

  private NodeUnprepareResourcesResponse unprepare(Claim claim) {
    return sandbox
        .kubelet()
        .draPlugin(DRIVER)
        .nodeUnprepareResources(
            NodeUnprepareResourcesRequest.newBuilder().addClaims(claim).build());
  }

  private static HeldClaim held(DraDriverManager manager, String name) throws IOException {
    return manager.heldClaims(DRIVER).stream()
        .filter(claim -> claim.name().equals(name))
        .findAny()
        .orElseThrow();
  }

  private static Claim reference(HeldClaim held) {
    return Claim.newBuilder()
        .setNamespace(held.namespace())
        .setName(held.name())
        .setUid(held.uid())
        .build();
  }

  private Collection<String> labels() {
    return api.get(CNRS, "", NODE).orElseThrow().at("/metadata/labels").propertyNames();
  }

  private static ConditionFactory soon() {
    return Awaitility.await().pollInterval(Duration.ofMillis(5)).atMost(Duration.ofSeconds(60));
  }
}
