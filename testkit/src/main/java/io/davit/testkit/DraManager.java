package io.davit.testkit;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.proto.dra.DRAPluginGrpc;
import io.davit.proto.dra.DRAPluginGrpc.DRAPluginBlockingStub;
import io.davit.proto.drahealth.DRAResourceHealthGrpc;
import io.davit.proto.drahealth.DeviceHealth;
import io.davit.proto.drahealth.HealthStatus;
import io.davit.proto.drahealth.NodeWatchResourcesRequest;
import io.davit.proto.drahealth.NodeWatchResourcesResponse;
import io.davit.proto.registration.PluginInfo;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientCall;
import io.grpc.ClientInterceptor;
import io.grpc.ConnectivityState;
import io.grpc.ManagedChannel;
import io.grpc.MethodDescriptor;
import io.grpc.StatusRuntimeException;
import io.grpc.stub.ClientCalls;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The kubelet's connections to DRA drivers, for one run. */
final class DraManager implements PluginWatcher.Handler {
  private static final List<String> VERSIONS = List.of("v1.DRAPlugin", "v1beta1.DRAPlugin");
  private static final Duration HEALTH_EXPIRY = Duration.ofSeconds(30);
  private static final Duration WIPE_DELAY = Duration.ofSeconds(30);

  private record Instance(String driver, Path endpoint, String version, ManagedChannel channel)
      implements ClientInterceptor {
    boolean isConnected() {
      return channel.getState(false) == ConnectivityState.READY;
    }

    /** The two versions differ only in the name of the service. */
    @Override
    public <Q, R> ClientCall<Q, R> interceptCall(
        MethodDescriptor<Q, R> method, CallOptions options, Channel next) {
      String name = "k8s.io.kubelet.pkg.apis.dra." + version + "/" + method.getBareMethodName();
      return next.newCall(method.toBuilder().setFullMethodName(name).build(), options);
    }
  }

  private record Reading(DeviceHealth health, long expiresAt) {}

  private final KubeletProcess process;
  private final Consumer<String> wipeSlices;
  private final List<Instance> instances = new ArrayList<>();
  private final Map<String, Map<String, Reading>> health = new HashMap<>();
  private final Map<String, Object> pendingWipes = new HashMap<>();

  DraManager(KubeletProcess process, Consumer<String> wipeSlices) {
    this.process = process;
    this.wipeSlices = wipeSlices;
  }

  @Override
  public void validate(PluginInfo info, Path endpoint) {
    try {
      versionOf(info);
    } catch (KubeletException e) {
      throw new KubeletException(
          "invalid supported gRPC versions of DRA driver plugin %s at endpoint %s: %s"
              .formatted(info.getName(), endpoint, e.reason()),
          e);
    }
  }

  @CanIgnoreReturnValue
  private static String versionOf(PluginInfo info) {
    List<String> offered = info.getSupportedVersionsList();
    if (offered.isEmpty()) {
      throw new KubeletException("empty list of supported gRPC services (aka supported versions)");
    }
    return offered.stream()
        .filter(VERSIONS::contains)
        .findFirst()
        .orElseThrow(() ->
            new KubeletException(
                "none of services supported by the plugin (%s) are supported by the kubelet (%s)"
                    .formatted(quoted(offered), quoted(VERSIONS))));
  }

  private static String quoted(List<String> words) {
    return words.stream().collect(Collectors.joining("\" \"", "[\"", "\"]"));
  }

  /** Connects in the background, so success says nothing about the endpoint. */
  @Override
  public synchronized void register(PluginInfo info, Path endpoint) {
    String driver = info.getName();
    if (endpoints(driver).contains(endpoint)) {
      throw new KubeletException(
          "endpoint " + endpoint + " already registered for DRA driver plugin " + driver);
    }
    Instance instance = new Instance(driver, endpoint, versionOf(info), process.open(endpoint));
    instances.add(instance);
    process.spawn(() -> stayConnected(instance));
    healthMethod(info).ifPresent(method -> process.spawn(() -> watchHealth(instance, method)));
  }

  @Override
  public synchronized void deregister(String driver, Path endpoint) {
    for (Instance instance : of(driver)) {
      if (instance.endpoint().equals(endpoint)) {
        instances.remove(instance);
        instance.channel().shutdownNow();
        planWipe(driver);
      }
    }
  }

  private void stayConnected(Instance instance) throws InterruptedException {
    while (!instance.channel().isShutdown()) {
      ConnectivityState state = instance.channel().getState(true);
      planWipe(instance.driver());
      KubeletProcess.awaitChange(instance.channel(), state, Long.MAX_VALUE);
    }
  }

  private synchronized void planWipe(String driver) {
    Object plan = new Object();
    if (of(driver).stream().anyMatch(Instance::isConnected)) {
      pendingWipes.remove(driver);
    } else if (pendingWipes.putIfAbsent(driver, plan) == null) {
      process.schedule(
          WIPE_DELAY,
          () -> {
            if (isDue(driver, plan)) {
              wipeSlices.accept(driver);
            }
          });
    }
  }

  private synchronized boolean isDue(String driver, Object plan) {
    return pendingWipes.remove(driver, plan)
        && of(driver).stream().noneMatch(Instance::isConnected);
  }

  /** 1.34 asks whether or not the driver advertises health. 1.37 takes the newest that it does. */
  private Optional<MethodDescriptor<NodeWatchResourcesRequest, NodeWatchResourcesResponse>>
      healthMethod(PluginInfo info) {
    var alpha = DRAResourceHealthGrpc.getNodeWatchResourcesMethod();
    return process.faults().version() == KubeletVersion.V1_34
        ? Optional.of(alpha)
        : Stream.of(
                io.davit.proto.drahealth.v1.DRAResourceHealthGrpc.getNodeWatchResourcesMethod(),
                alpha)
            .filter(method -> info.getSupportedVersionsList().contains(method.getServiceName()))
            .findFirst();
  }

  /** Asks again after each end of the stream. */
  private void watchHealth(
      Instance instance,
      MethodDescriptor<NodeWatchResourcesRequest, NodeWatchResourcesResponse> method)
      throws InterruptedException {
    while (!instance.channel().isShutdown()) {
      process.faults().awaitCleared(KubeletFault.NEVER_WATCH_HEALTH);
      try {
        ClientCalls.blockingServerStreamingCall(
                instance.channel(),
                method,
                CallOptions.DEFAULT,
                NodeWatchResourcesRequest.getDefaultInstance())
            .forEachRemaining(message -> recordHealth(instance.driver(), message));
      } catch (StatusRuntimeException e) {
        // Handled like a clean end.
      }
      synchronized (this) {
        health.remove(instance.driver());
      }
      MILLISECONDS.sleep(500);
    }
  }

  private synchronized void recordHealth(String driver, NodeWatchResourcesResponse message) {
    Map<String, Reading> readings = health.computeIfAbsent(driver, key -> new HashMap<>());
    for (var device : message.getDevicesList()) {
      long asked =
          process.faults().version() == KubeletVersion.V1_34
              ? 0
              : device.getHealthCheckTimeoutSeconds();
      Duration life = asked > 0 ? Duration.ofSeconds(asked) : HEALTH_EXPIRY;
      readings.put(
          device.getDevice().getPoolName() + "/" + device.getDevice().getDeviceName(),
          new Reading(device, process.nanoTime() + life.toNanos()));
    }
  }

  Map<String, HealthStatus> health(String driver) {
    return readings(driver, DeviceHealth::getHealth);
  }

  Map<String, String> healthMessages(String driver) {
    return readings(driver, DeviceHealth::getMessage);
  }

  private synchronized <T> Map<String, T> readings(String driver, Function<DeviceHealth, T> part) {
    Map<String, T> parts = new TreeMap<>();
    health
        .getOrDefault(driver, Map.of())
        .forEach((device, reading) -> {
          boolean expired = process.nanoTime() - reading.expiresAt() > 0;
          parts.put(
              device, part.apply(expired ? DeviceHealth.getDefaultInstance() : reading.health()));
        });
    return parts;
  }

  synchronized List<Path> connectedEndpoints(String driver) {
    return of(driver).stream().filter(Instance::isConnected).map(Instance::endpoint).toList();
  }

  /** The newest instance that is connected, or else the newest. */
  synchronized DRAPluginBlockingStub plugin(String driver) {
    List<Instance> newestFirst = of(driver).reversed();
    if (newestFirst.isEmpty()) {
      throw new KubeletException("DRA driver " + driver + " is not registered");
    }
    Instance chosen =
        newestFirst.stream()
            .filter(Instance::isConnected)
            .findFirst()
            .orElse(newestFirst.getFirst());
    return DRAPluginGrpc.newBlockingStub(chosen.channel()).withInterceptors(chosen);
  }

  synchronized void dropConnections(String driver) {
    of(driver).forEach(instance -> instance.channel().enterIdle());
  }

  private List<Path> endpoints(String driver) {
    return of(driver).stream().map(Instance::endpoint).toList();
  }

  private List<Instance> of(String driver) {
    return instances.stream().filter(instance -> instance.driver().equals(driver)).toList();
  }
}
