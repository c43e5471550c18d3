package io.davit.eviction.internal.kill;

import io.davit.core.PodView;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.grpc.Transport;
import io.davit.eviction.Victim;
import io.davit.kube.internal.KubeApi;
import io.davit.kube.internal.http.ApiException;
import io.davit.kube.internal.http.Resource;
import io.davit.proto.cri.RuntimeServiceGrpc;
import io.davit.proto.cri.StopContainerRequest;
import io.grpc.ManagedChannel;
import java.nio.file.Path;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.node.JsonNodeFactory;
import tools.jackson.databind.node.ObjectNode;

/** What a killer is given: the requests that end one pod. */
final class KillAttempt implements Victim {
  /** Only a backstop: the request has its own, shorter deadline. */
  static final Duration API_WAIT = Duration.ofSeconds(30);

  /** How long the runtime may take beyond the grace period; the kubelet allows the same. */
  private static final Duration RUNTIME_TIMEOUT = Duration.ofMinutes(2);

  private final EventLoop loop;
  private final Transport transport;
  private final KubeApi api;
  private final Nomination nomination;
  private volatile @Nullable Map<String, CompletableFuture<?>> stopping;
  private @Nullable ManagedChannel cri;
  private boolean released;

  KillAttempt(EventLoop loop, Transport transport, KubeApi api, Nomination nomination) {
    this.loop = loop;
    this.transport = transport;
    this.api = api;
    this.nomination = nomination;
  }

  @Override
  public PodView pod() {
    return nomination.candidate().pod();
  }

  @Override
  public String plugin() {
    return nomination.plugin();
  }

  @Override
  public String reason() {
    return nomination.reason();
  }

  @Override
  public Duration gracePeriod() {
    return Duration.ofSeconds(nomination.graceSeconds());
  }

  @Override
  public void evict() {
    ObjectNode eviction = JsonNodeFactory.instance.objectNode();
    eviction.put("apiVersion", "policy/v1").put("kind", "Eviction");
    eviction.putObject("metadata").put("namespace", pod().namespace()).put("name", pod().name());
    eviction.set("deleteOptions", deleteOptions());
    await(() -> api.post(Resource.PODS, pod().namespace(), pod().name(), "eviction", eviction));
  }

  @Override
  public void delete() {
    await(() -> api.delete(Resource.PODS, pod().namespace(), pod().name(), deleteOptions()));
  }

  private ObjectNode deleteOptions() {
    ObjectNode options = JsonNodeFactory.instance.objectNode();
    options.put("gracePeriodSeconds", nomination.graceSeconds());
    options.putObject("preconditions").put("uid", pod().uid());
    return options;
  }

  private void await(Supplier<CompletableFuture<ObjectNode>> request) {
    try {
      // Through the loop, so that nothing is sent once the manager has closed.
      Futures.await(loop.submit(request), API_WAIT);
    } catch (ApiException e) {
      if (!e.isNotFound()) {
        throw e;
      }
    }
  }

  @Override
  public synchronized void stopContainers(Path runtimeSocket) {
    if (released || cri != null) {
      throw new IllegalStateException("call stopContainers once, before the killer returns");
    }
    ManagedChannel channel = transport.dial(runtimeSocket);
    cri = channel;
    Map<String, CompletableFuture<?>> calls = new LinkedHashMap<>();
    Candidates.running(pod())
        .forEach(status -> calls.put(status.name(), stop(channel, status.runtimeId())));
    stopping = calls;
  }

  private CompletableFuture<?> stop(ManagedChannel channel, String containerId) {
    long seconds = Math.min(nomination.graceSeconds(), Nomination.MAX_GRACE_SECONDS);
    return Rpc.call(
        channel,
        RuntimeServiceGrpc.getStopContainerMethod(),
        StopContainerRequest.newBuilder().setContainerId(containerId).setTimeout(seconds).build(),
        RUNTIME_TIMEOUT.plusSeconds(seconds));
  }

  /** The calls to the runtime by container name, if the killer chose that way. */
  @Nullable Map<String, CompletableFuture<?>> stopping() {
    return stopping;
  }

  synchronized void release() {
    released = true;
    if (cri != null) {
      cri.shutdownNow();
    }
  }
}
