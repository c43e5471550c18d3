package io.davit.nri.internal;

import static java.util.concurrent.CompletableFuture.completedFuture;

import com.google.common.base.Strings;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import com.google.protobuf.ByteString;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.grpc.Transport;
import io.davit.core.internal.status.Metrics;
import io.davit.core.internal.text.Errors;
import io.davit.nri.Adjustment;
import io.davit.nri.RefusedException;
import io.davit.nri.Resources;
import io.davit.nri.internal.ttrpc.TtrpcConnection;
import io.davit.proto.nri.ConfigureRequest;
import io.davit.proto.nri.ConfigureResponse;
import io.davit.proto.nri.Container;
import io.davit.proto.nri.ContainerUpdate;
import io.davit.proto.nri.Event;
import io.davit.proto.nri.EventRequest;
import io.davit.proto.nri.PodSandbox;
import io.davit.proto.nri.RegisterPluginRequest;
import io.davit.proto.nri.StateChangeEvent;
import io.davit.proto.nri.SynchronizeResponse;
import io.davit.proto.nri.UpdateContainersRequest;
import io.davit.proto.nri.UpdateContainersResponse;
import io.davit.proto.ttrpc.Request;
import io.grpc.Status.Code;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One connection to the runtime: its handshake, and an answer in time to each call. Calls are
 * decoded on the I/O thread; all else is confined to the loop.
 */
final class NriSession {
  private static final Logger log = LoggerFactory.getLogger(NriSession.class);

  /** The runtime's default, for a call that names no deadline. */
  private static final Duration REQUEST_TIMEOUT = Duration.ofSeconds(2);

  /** The runtime greets plugins one by one, and applies updates one by one. */
  private static final Duration PATIENCE = Duration.ofMinutes(1);

  record Plugin(String name, int index, Set<Event> events, NriHandler handler) {}

  /** Called on the loop, and never after {@link #close}. */
  interface Listener {
    void synchronised(List<Container> containers, Map<String, Resources> updates);

    default void answered(Event event, String containerId, Map<String, Resources> updates) {}

    /** Says why the handler's latest answer was late, or that it was not. */
    default void timed(Optional<String> late) {}

    void ended(String why);
  }

  private final EventLoop loop;
  private final Metrics metrics;
  private final Transport transport;
  private final Path socket;
  private final Plugin plugin;
  private final Listener listener;
  private final TtrpcConnection connection;
  private final Set<Cancellable> timers = new HashSet<>();
  private volatile ConfigureRequest configuration = ConfigureRequest.getDefaultInstance();
  private Cancellable handshake = Cancellable.NONE;
  private boolean closed;

  /** Filled on the I/O thread. */
  private Snapshot snapshot = new Snapshot(Snapshot.MAX_BYTES);

  NriSession(
      EventLoop loop,
      Metrics metrics,
      Transport transport,
      Path socket,
      Plugin plugin,
      Listener listener) {
    this.loop = loop;
    this.metrics = metrics;
    this.transport = transport;
    this.socket = socket;
    this.plugin = plugin;
    this.listener = listener;
    connection = new TtrpcConnection(this::serve);
  }

  void dial() {
    loop.check();
    loop.then(connection.ended(), (why, _) -> end(why));
    connection.dial(transport, socket);
    handshake = after(PATIENCE, () -> end("no handshake within " + Errors.describe(PATIENCE)));
    RegisterPluginRequest registration =
        RegisterPluginRequest.newBuilder()
            .setPluginName(plugin.name())
            .setPluginIdx(Strings.padStart(Integer.toString(plugin.index()), 2, '0'))
            .build();
    loop.then(
        connection.call(Wire.RUNTIME_SERVICE, "RegisterPlugin", registration.toByteString()),
        (_, error) -> {
          if (error != null) {
            end(Errors.describe(error));
          }
        });
  }

  String runtimeName() {
    return Errors.oneLine(configuration.getRuntimeName() + " " + configuration.getRuntimeVersion());
  }

  boolean takesUpdates() {
    return Wire.takesUpdates(configuration.getNRIVersion());
  }

  CompletableFuture<?> update(Map<String, Resources> updates) {
    ByteString request =
        UpdateContainersRequest.newBuilder()
            .addAllUpdate(Wire.updates(updates))
            .build()
            .toByteString();
    // ttrpc cannot cancel a call, and a later update must not overtake this one.
    Cancellable timer =
        after(PATIENCE, () -> end("an update took over " + Errors.describe(PATIENCE)));
    CompletableFuture<ByteString> answer =
        connection.call(Wire.RUNTIME_SERVICE, "UpdateContainers", request);
    loop.then(answer, (_, _) -> cancel(timer));
    return answer.thenCompose(NriSession::checkUpdated);
  }

  private static CompletableFuture<Boolean> checkUpdated(ByteString answer) {
    try {
      List<String> failed =
          UpdateContainersResponse.parseFrom(answer).getFailedList().stream()
              .map(ContainerUpdate::getContainerId)
              .toList();
      if (!failed.isEmpty()) {
        throw new IOException("the runtime failed to update " + failed);
      }
      return completedFuture(true);
    } catch (IOException e) {
      return CompletableFuture.failedFuture(e);
    }
  }

  private void serve(Request request, TtrpcConnection.Reply reply) throws IOException {
    ByteString payload = request.getPayload();
    String method = request.getService().equals(Wire.PLUGIN_SERVICE) ? request.getMethod() : "";
    long timeout = request.getTimeoutNano();
    Call call = new Call(reply, loop.nanoTime(), timeout > 0 ? timeout : REQUEST_TIMEOUT.toNanos());
    Event event = Wire.event(method);
    if (event != Event.UNKNOWN) {
      EventRequest decoded = EventRequest.parseFrom(payload);
      loop.execute(() -> answer(event, decoded, call));
      return;
    }
    switch (method) {
      case "StateChange" -> {
        StateChangeEvent change = StateChangeEvent.parseFrom(payload);
        EventRequest decoded =
            EventRequest.newBuilder()
                .setPod(change.getPod())
                .setContainer(change.getContainer())
                .build();
        loop.execute(() -> answer(change.getEvent(), decoded, call));
      }
      case "Configure" -> {
        configuration = ConfigureRequest.parseFrom(payload);
        int events = Wire.mask(plugin.events()) | Wire.mask(UpdateSender.EVENTS);
        reply.send(ConfigureResponse.newBuilder().setEvents(events).build().toByteString());
      }
      case "Synchronize" -> collect(payload, call);
      case "Shutdown" -> reply.send(ByteString.EMPTY);
      default -> reply.fail(Code.UNIMPLEMENTED, "no method " + Errors.quote(request.getMethod()));
    }
  }

  private void collect(ByteString chunk, Call call) throws IOException {
    if (snapshot.add(chunk, plugin.handler())) {
      call.reply().send(SynchronizeResponse.newBuilder().setMore(true).build().toByteString());
    } else {
      Snapshot whole = snapshot;
      snapshot = new Snapshot(Snapshot.MAX_BYTES);
      loop.execute(() -> synchronize(whole, call));
    }
  }

  private void synchronize(Snapshot whole, Call call) {
    inTime(
        call,
        "Synchronize",
        budget -> plugin.handler().synchronize(whole.pods(), whole.containers(), budget),
        (updates, error) -> {
          if (error != null) {
            String why = "cannot synchronise: " + Errors.describe(error);
            call.reply().fail(Code.UNKNOWN, why);
            end(why);
            return;
          }
          cancel(handshake);
          call.reply()
              .send(
                  SynchronizeResponse.newBuilder()
                      .addAllUpdate(Wire.updates(updates))
                      .build()
                      .toByteString());
          listener.synchronised(whole.containers(), updates);
        });
  }

  private void answer(Event event, EventRequest request, Call call) {
    String id = request.getContainer().getId();
    Consumer<Adjustment> send =
        answer -> {
          call.reply().send(Wire.answer(event, id, answer));
          listener.answered(event, id, answer.updates());
        };
    if (!plugin.events().contains(event)) {
      if (!closed) {
        send.accept(Adjustment.empty());
      }
      return;
    }
    String method = Wire.method(event);
    inTime(
        call,
        method,
        budget -> ask(event, request, budget),
        (value, error) -> {
          boolean late = error instanceof Late;
          listener.timed(
              late
                  ? Optional.of(
                      "%s of %s was late for %s".formatted(method, plugin.name(), subject(request)))
                  : Optional.empty());
          if (error == null) {
            send.accept(adjustment(event, value));
          } else if (late || !Wire.canRefuse(event)) {
            send.accept(Adjustment.empty());
          } else {
            refuse(call, request, error);
          }
        });
  }

  private CompletableFuture<?> ask(Event event, EventRequest request, Duration budget) {
    NriHandler handler = plugin.handler();
    PodSandbox pod = request.getPod();
    Container container = request.getContainer();
    return switch (event) {
      case CREATE_CONTAINER -> handler.createContainer(pod, container, budget);
      case UPDATE_CONTAINER ->
          handler.updateContainer(pod, container, request.getLinuxResources(), budget);
      case STOP_CONTAINER -> handler.stopContainer(pod, container, budget);
      default -> handler.event(event, pod, container, budget);
    };
  }

  /** The futures are not mapped, since cancelling a mapped one would not reach the handler's. */
  @SuppressWarnings("unchecked")
  private static Adjustment adjustment(Event event, Object value) {
    return switch (event) {
      case CREATE_CONTAINER -> (Adjustment) value;
      case UPDATE_CONTAINER, STOP_CONTAINER ->
          Adjustment.empty().withUpdates((Map<String, Resources>) value);
      default -> Adjustment.empty();
    };
  }

  private void refuse(Call call, EventRequest request, Throwable error) {
    String why = Errors.describe(error);
    if (error instanceof RefusedException) {
      metrics.count("nri_refused", "plugin", plugin.name());
      log.debug("{} refuses {}: {}", plugin.name(), subject(request), why);
      call.reply().fail(Code.FAILED_PRECONDITION, plugin.name() + " refuses: " + why);
    } else {
      call.reply().fail(Code.UNKNOWN, plugin.name() + " failed: " + why);
    }
  }

  private static String subject(EventRequest request) {
    PodSandbox pod = request.getPod();
    return Errors.quote(pod.getNamespace() + "/" + pod.getName());
  }

  /** The runtime drops a plugin that is late, so the last eighth of its time is kept in hand. */
  private <T> void inTime(
      Call call,
      String method,
      Function<Duration, CompletableFuture<T>> handler,
      BiConsumer<T, @Nullable Throwable> then) {
    if (closed) {
      return;
    }
    CompletableFuture<T> asked;
    try {
      asked = handler.apply(call.left(6, loop.nanoTime()));
    } catch (RuntimeException e) {
      log.warn("{} of {} failed", method, plugin.name(), e);
      asked = CompletableFuture.failedFuture(e);
    }
    CompletableFuture<T> answer = asked;
    Cancellable timer =
        after(call.left(7, loop.nanoTime()), () -> answer.completeExceptionally(new Late()));
    loop.then(
        answer,
        (value, error) -> {
          cancel(timer);
          if (!closed) {
            then.accept(value, error);
            long nanos = loop.nanoTime() - call.arrived();
            metrics.cost("nri_call_cost", nanos, "plugin", plugin.name(), "method", method);
          }
        });
  }

  private record Call(TtrpcConnection.Reply reply, long arrived, long timeoutNanos) {
    Duration left(int eighths, long now) {
      return Duration.ofNanos(Math.max(0, timeoutNanos / 8 * eighths - (now - arrived)));
    }
  }

  /** Cancels a handler's future. */
  private static final class Late extends CancellationException {
    private static final long serialVersionUID = 1;

    Late() {
      super("no answer within the runtime's time-out");
    }
  }

  private Cancellable after(Duration delay, Runnable task) {
    Cancellable timer = loop.schedule(delay, task);
    timers.add(timer);
    return timer;
  }

  private void cancel(Cancellable timer) {
    timer.cancel();
    timers.remove(timer);
  }

  private void end(String why) {
    if (!closed) {
      close();
      listener.ended(why);
    }
  }

  /** The future completes once the socket is closed. */
  @CanIgnoreReturnValue
  CompletableFuture<?> close() {
    loop.check();
    closed = true;
    timers.forEach(Cancellable::cancel);
    timers.clear();
    connection.close("the plugin hung up");
    return connection.ended();
  }
}
