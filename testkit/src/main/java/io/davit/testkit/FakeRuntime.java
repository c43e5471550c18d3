package io.davit.testkit;

import static com.google.common.base.Preconditions.checkArgument;
import static com.google.common.base.Preconditions.checkState;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.proto.nri.Container;
import io.davit.proto.nri.ContainerState;
import io.davit.proto.nri.ContainerUpdate;
import io.davit.proto.nri.CreateContainerResponse;
import io.davit.proto.nri.Event;
import io.davit.proto.nri.EventRequest;
import io.davit.proto.nri.LinuxResources;
import io.davit.proto.nri.PodSandbox;
import io.davit.proto.nri.RegisterPluginRequest;
import io.davit.proto.nri.UpdateContainersRequest;
import io.davit.proto.nri.UpdatesResponse;
import io.davit.proto.ttrpc.Request;
import io.davit.proto.ttrpc.Response;
import io.davit.proto.ttrpc.Status;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * A container runtime as plugins of its Node Resource Interface (NRI) see it, on a real socket. It
 * behaves as containerd 2.4 does: one event at a time, to plugins in the order of their index; an
 * error fails the step; a plugin that is late is dropped, and the step goes on without it.
 *
 * <p>Each step returns when the plugins have answered. Safe for any thread.
 */
public final class FakeRuntime implements AutoCloseable {
  /** A step that a plugin refused or failed, or in which two plugins set the same thing. */
  public static final class Failure extends RuntimeException {
    private static final long serialVersionUID = 1;

    Failure(String message) {
      super(message);
    }
  }

  private final Path socket;
  private final Object events = new Object();
  private final List<NriPeer> plugins = new CopyOnWriteArrayList<>();
  private final Map<String, PodSandbox> pods = new ConcurrentSkipListMap<>();
  private final Map<String, Container> containers = new ConcurrentSkipListMap<>();
  private final AtomicInteger ids = new AtomicInteger();
  private volatile @Nullable NriListener listener;
  private volatile Duration timeout = Duration.ofSeconds(20);
  private volatile boolean older;

  private FakeRuntime(Path dir) {
    socket = dir.resolve("nri.sock");
  }

  /** Listens on {@code nri.sock} in the directory, which it creates. */
  public static FakeRuntime start(Path dir) {
    FakeRuntime runtime = new FakeRuntime(dir);
    runtime.start();
    return runtime;
  }

  /** Listens again after {@link #stop}. */
  public synchronized void start() {
    checkState(listener == null, "the runtime already runs");
    try {
      listener = new NriListener(socket, this::serve);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Removes the socket and drops every plugin. Containers stay, and steps work without plugins. */
  public synchronized void stop() {
    NriListener running = listener;
    listener = null;
    try {
      if (running != null) {
        running.close();
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Stops and starts. */
  public void restart() {
    stop();
    start();
  }

  /** The socket for a plugin to dial. */
  public Path socket() {
    return socket;
  }

  /**
   * How long a plugin has for a call: 20 s, to spare tests on a busy machine. containerd's is 2 s.
   */
  @CanIgnoreReturnValue
  public FakeRuntime requestTimeout(Duration requestTimeout) {
    timeout = requestTimeout;
    return this;
  }

  /**
   * Treats plugins that connect from now on as containerd 2.1 does. Events without a result go by
   * {@code StateChange}. {@code UpdateContainers}, which can deadlock that runtime, fails.
   */
  @CanIgnoreReturnValue
  public FakeRuntime withOlderNri() {
    older = true;
    return this;
  }

  /** The names of the plugins that are connected and synchronised, in the order of calling. */
  public List<String> plugins() {
    return connected().stream().map(plugin -> plugin.name).toList();
  }

  /** Waits until the plugin is connected and synchronised. */
  public void awaitPlugin(String name) {
    Waiting.until("the NRI plugin " + name, this::plugins, names -> names.contains(name));
  }

  /** Writes bytes as they are to each plugin's connection, to test what it makes of bad ones. */
  public void sendRaw(byte[] bytes) {
    connected().forEach(plugin -> plugin.link.write(ByteBuffer.wrap(bytes)));
  }

  /** Starts the sandbox of a pod with no labels or annotations. */
  @CanIgnoreReturnValue
  public PodSandbox runPod(String uid, String namespace, String name) {
    return runPod(
        PodSandbox.newBuilder().setUid(uid).setNamespace(namespace).setName(name).build());
  }

  /** Starts a pod's sandbox, and returns it with an ID if it had none. */
  @CanIgnoreReturnValue
  public PodSandbox runPod(PodSandbox wanted) {
    PodSandbox pod = wanted.toBuilder().setId(idOr(wanted.getId())).build();
    synchronized (events) {
      try {
        send(Event.RUN_POD_SANDBOX, EventRequest.newBuilder().setPod(pod).build());
      } catch (Failure e) {
        tell(Event.REMOVE_POD_SANDBOX, EventRequest.newBuilder().setPod(pod).build());
        throw e;
      }
      pods.put(pod.getId(), pod);
    }
    return pod;
  }

  /** Stops a pod's containers and then its sandbox, and removes them in the same order. */
  public void removePod(PodSandbox pod) {
    synchronized (events) {
      List<String> own =
          containers().stream()
              .filter(container -> container.getPodSandboxId().equals(pod.getId()))
              .map(Container::getId)
              .toList();
      own.forEach(this::stopContainer);
      EventRequest request = EventRequest.newBuilder().setPod(pod).build();
      tell(Event.STOP_POD_SANDBOX, request);
      own.forEach(this::removeContainer);
      tell(Event.REMOVE_POD_SANDBOX, request);
      pods.remove(pod.getId());
    }
  }

  /** Creates and starts a container, and returns it as it was at its first instruction. */
  @CanIgnoreReturnValue
  public Container run(PodSandbox pod, String name) {
    return startContainer(createContainer(pod, name).getId());
  }

  /** Creates a container with nothing but a name. */
  @CanIgnoreReturnValue
  public Container createContainer(PodSandbox pod, String name) {
    return createContainer(pod, Container.newBuilder().setName(name).build());
  }

  /** Creates a container, and returns it with the plugins' changes, and an ID if it had none. */
  @CanIgnoreReturnValue
  public Container createContainer(PodSandbox pod, Container wanted) {
    String id = idOr(wanted.getId());
    Container container = wanted.toBuilder().setId(id).setPodSandboxId(pod.getId()).build();
    synchronized (events) {
      checkArgument(pods.containsKey(pod.getId()), "pod %s has no sandbox", pod.getName());
      NriEdits edits = new NriEdits();
      try {
        for (NriPeer plugin : connected()) {
          CreateContainerResponse answer =
              plugin.send(
                  Event.CREATE_CONTAINER,
                  about(container),
                  CreateContainerResponse.parser(),
                  timeout);
          container = edits.adjust(plugin.name, container, answer.getAdjust());
          edits.update(plugin.name, answer.getUpdateList());
          if (edits.updates().containsKey(id)) {
            throw new Failure(plugin.name + " updated the container that is being created");
          }
        }
      } catch (Failure e) {
        tell(Event.STOP_CONTAINER, about(container));
        tell(Event.REMOVE_CONTAINER, about(container));
        throw e;
      }
      apply(edits);
      containers.put(id, container);
      Container created = enter(id, ContainerState.CONTAINER_CREATED);
      tell(Event.POST_CREATE_CONTAINER, about(created));
      return created;
    }
  }

  /** Starts a container, and returns it as it was at its first instruction. */
  @CanIgnoreReturnValue
  public Container startContainer(String id) {
    synchronized (events) {
      try {
        send(Event.START_CONTAINER, about(container(id)));
      } catch (Failure e) {
        stopContainer(id);
        throw e;
      }
      Container running = enter(id, ContainerState.CONTAINER_RUNNING);
      tell(Event.POST_START_CONTAINER, about(running));
      return running;
    }
  }

  /** Changes a container's resources, as the kubelet does in a resize, and returns the result. */
  @CanIgnoreReturnValue
  public Container updateContainer(String id, LinuxResources wanted) {
    synchronized (events) {
      EventRequest request = about(container(id)).toBuilder().setLinuxResources(wanted).build();
      NriEdits edits = send(Event.UPDATE_CONTAINER, request);
      apply(id, wanted);
      apply(edits);
      tell(Event.POST_UPDATE_CONTAINER, about(container(id)));
      return container(id);
    }
  }

  /** Ends a container, unless it has ended. */
  public void stopContainer(String id) {
    synchronized (events) {
      if (container(id).getState() != ContainerState.CONTAINER_STOPPED) {
        tell(Event.STOP_CONTAINER, about(enter(id, ContainerState.CONTAINER_STOPPED)));
      }
    }
  }

  /** Stops and removes a container. */
  public void removeContainer(String id) {
    synchronized (events) {
      stopContainer(id);
      tell(Event.REMOVE_CONTAINER, about(container(id)));
      containers.remove(id);
    }
  }

  /** A container as it is now. */
  public Container container(String id) {
    Container container = containers.get(id);
    if (container == null) {
      throw new IllegalArgumentException("there is no container " + id);
    }
    return container;
  }

  /** Every container that has not been removed. */
  public List<Container> containers() {
    return List.copyOf(containers.values());
  }

  /** Waits until a container is as wanted, as after a plugin's update. */
  @CanIgnoreReturnValue
  public Container awaitContainer(String id, Predicate<Container> condition) {
    return Waiting.until("container " + id + " to change", () -> container(id), condition);
  }

  @Override
  public void close() {
    stop();
  }

  private Response serve(NriLink link, Request request) {
    NriListener running = listener;
    if (request.getMethod().equals("RegisterPlugin") && running != null) {
      RegisterPluginRequest who =
          NriPeer.parse(RegisterPluginRequest.parser(), request.getPayload());
      running.execute(() -> greet(new NriPeer(link, who, older)));
    } else if (request.getMethod().equals("UpdateContainers") && !older) {
      synchronized (events) {
        apply(
            NriPeer.parse(UpdateContainersRequest.parser(), request.getPayload()).getUpdateList());
      }
    } else {
      Status.Builder status = Status.newBuilder().setCode(12).setMessage(request.getMethod());
      return Response.newBuilder().setStatus(status).build();
    }
    return Response.getDefaultInstance();
  }

  private void greet(NriPeer plugin) {
    try {
      plugin.configure(timeout);
      synchronized (events) {
        List<Container> live =
            containers().stream()
                .filter(container -> container.getState() != ContainerState.CONTAINER_STOPPED)
                .toList();
        apply(plugin.synchronize(pods.values(), live, timeout));
        plugins.add(plugin);
      }
    } catch (Failure e) {
      plugin.link.close();
    }
  }

  private List<NriPeer> connected() {
    plugins.removeIf(plugin -> !plugin.link.isOpen());
    return plugins.stream().sorted(Comparator.comparing(plugin -> plugin.index)).toList();
  }

  @CanIgnoreReturnValue
  private NriEdits send(Event event, EventRequest request) {
    NriEdits edits = new NriEdits();
    for (NriPeer plugin : connected()) {
      edits.update(
          plugin.name,
          plugin.send(event, request, UpdatesResponse.parser(), timeout).getUpdateList());
    }
    return edits;
  }

  private void tell(Event event, EventRequest request) {
    try {
      apply(send(event, request));
    } catch (Failure _) {
      // The step goes on, though the plugins after the failing one have missed the event.
    }
  }

  private EventRequest about(Container container) {
    return EventRequest.newBuilder()
        .setPod(pods.get(container.getPodSandboxId()))
        .setContainer(container)
        .build();
  }

  private Container enter(String id, ContainerState state) {
    containers.put(id, container(id).toBuilder().setState(state).build());
    return container(id);
  }

  private void apply(NriEdits edits) {
    edits.updates().forEach(this::apply);
  }

  private void apply(List<ContainerUpdate> updates) {
    updates.forEach(update -> apply(update.getContainerId(), update.getLinux().getResources()));
  }

  private void apply(String id, LinuxResources resources) {
    containers.computeIfPresent(
        id,
        (key, old) ->
            old.toBuilder().setLinux(old.getLinux().toBuilder().mergeResources(resources)).build());
  }

  private String idOr(String given) {
    return given.isEmpty() ? "%064x".formatted(ids.incrementAndGet()) : given;
  }
}
