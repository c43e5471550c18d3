package io.davit.nri;

import io.davit.proto.nri.Container;
import io.davit.proto.nri.LinuxResources;
import io.davit.proto.nri.PodSandbox;
import io.davit.skeleton.PluginContext;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;

/** A plugin that notes every call, and answers a synchronisation or a change with its wishes. */
final class Recording implements NriPlugin {
  final List<String> calls = new CopyOnWriteArrayList<>();
  volatile Map<String, Resources> wanted = Map.of();
  volatile PluginContext context;

  @Override
  public String name() {
    return "recording";
  }

  @Override
  public void start(PluginContext context) {
    this.context = context;
  }

  @Override
  public Map<String, Resources> updates() {
    return wanted;
  }

  @Override
  public Map<String, Resources> synchronize(List<PodSandbox> pods, List<Container> containers) {
    calls.add("synchronize " + pods.size() + " " + containers.size());
    return wanted;
  }

  @Override
  public void runPodSandbox(PodSandbox pod) {
    calls.add("runPodSandbox " + pod.getName());
  }

  @Override
  public void stopPodSandbox(PodSandbox pod) {
    calls.add("stopPodSandbox " + pod.getName());
  }

  @Override
  public void removePodSandbox(PodSandbox pod) {
    calls.add("removePodSandbox " + pod.getName());
  }

  @Override
  public Adjustment createContainer(PodSandbox pod, Container container) {
    note("createContainer", pod, container);
    return Adjustment.empty();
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
      PodSandbox pod, Container container, LinuxResources next) {
    note("updateContainer", pod, container);
    return Map.of();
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
    calls.add(event + " " + pod.getName() + "/" + container.getName());
  }
}
