package io.davit.e2e;

import io.davit.nri.Adjustment;
import io.davit.nri.NriPlugin;
import io.davit.nri.NriPluginManager;
import io.davit.nri.Resources;
import io.davit.proto.nri.Container;
import io.davit.proto.nri.LinuxResources;
import io.davit.proto.nri.PodSandbox;
import io.davit.skeleton.PluginContext;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeoutException;

/** An NRI plugin in the test's own process, which notes every event and answers as it is told. */
final class NriRecorder implements NriPlugin, AutoCloseable {
  static final Path SOCKET = Path.of("/var/run/nri/nri.sock");

  interface Adjuster {
    Adjustment adjust(PodSandbox pod, Container container) throws Exception;
  }

  /** The latest container of each pod, by the pod's name. */
  final Map<String, Container> containers = new ConcurrentHashMap<>();

  final List<List<Container>> synchronisations = new CopyOnWriteArrayList<>();
  volatile Adjuster adjuster = (_, _) -> Adjustment.empty();
  volatile Map<String, Resources> wanted = Map.of();

  private final Map<String, List<String>> events = new ConcurrentHashMap<>();
  private final int index;
  private volatile PluginContext context;
  private NriPluginManager manager;

  NriRecorder(int index) {
    this.index = index;
  }

  NriRecorder connect(Path socket) throws InterruptedException, TimeoutException {
    Duration patience = Duration.ofMinutes(4);
    manager = NriPluginManager.builder().add(this).socket(socket).callTimeout(patience).build();
    manager.start();
    manager.awaitReady(patience);
    return this;
  }

  List<String> eventsOf(String pod) {
    return events.computeIfAbsent(pod, _ -> new CopyOnWriteArrayList<>());
  }

  boolean isLate() {
    return manager.health().problems().toString().contains("was late");
  }

  void update(String containerId, Resources resources) {
    wanted = Map.of(containerId, resources);
    context.changed();
  }

  @Override
  public void close() {
    manager.close();
  }

  @Override
  public String name() {
    return "recorder-" + index;
  }

  @Override
  public int index() {
    return index;
  }

  @Override
  public void start(PluginContext context) {
    this.context = context;
  }

  @Override
  public Map<String, Resources> synchronize(List<PodSandbox> pods, List<Container> all) {
    synchronisations.add(all);
    return wanted;
  }

  @Override
  public Map<String, Resources> updates() {
    return wanted;
  }

  @Override
  public void runPodSandbox(PodSandbox pod) {
    eventsOf(pod.getName()).add("runPodSandbox");
  }

  @Override
  public void stopPodSandbox(PodSandbox pod) {
    eventsOf(pod.getName()).add("stopPodSandbox");
  }

  @Override
  public void removePodSandbox(PodSandbox pod) {
    eventsOf(pod.getName()).add("removePodSandbox");
  }

  @Override
  public Adjustment createContainer(PodSandbox pod, Container container) throws Exception {
    note("createContainer", pod, container);
    return adjuster.adjust(pod, container);
  }

  @Override
  public void postCreateContainer(PodSandbox pod, Container container) {
    note("postCreateContainer", pod, container);
  }

  @Override
  public void startContainer(PodSandbox pod, Container container) {
    note("startContainer", pod, container);
  }

  @Override
  public void postStartContainer(PodSandbox pod, Container container) {
    note("postStartContainer", pod, container);
  }

  @Override
  public Map<String, Resources> updateContainer(
      PodSandbox pod, Container container, LinuxResources resized) {
    note("updateContainer", pod, container);
    return wanted;
  }

  @Override
  public void postUpdateContainer(PodSandbox pod, Container container) {
    note("postUpdateContainer", pod, container);
  }

  @Override
  public Map<String, Resources> stopContainer(PodSandbox pod, Container container) {
    note("stopContainer", pod, container);
    return Map.of();
  }

  @Override
  public void removeContainer(PodSandbox pod, Container container) {
    note("removeContainer", pod, container);
  }

  private void note(String event, PodSandbox pod, Container container) {
    containers.put(pod.getName(), container);
    eventsOf(pod.getName())
        .add(event + " " + container.getState().name().replace("CONTAINER_", ""));
  }
}
