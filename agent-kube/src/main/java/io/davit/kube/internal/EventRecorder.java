package io.davit.kube.internal;

import io.davit.core.PodView;
import io.davit.core.internal.concurrent.Backoff;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.text.Errors;
import io.davit.kube.internal.http.ApiException;
import io.davit.kube.internal.http.Resource;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.ArrayDeque;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.UUID;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import tools.jackson.databind.node.JsonNodeFactory;
import tools.jackson.databind.node.ObjectNode;

/**
 * Records Kubernetes events about pods, one at a time and in order, and tries again those that fail
 * in passing. It sends whatever it is given, so callers leave out repeats. Confined to the loop.
 */
public final class EventRecorder {
  static final int MAX_WAITING = 1000;

  private static final Logger log = LoggerFactory.getLogger(EventRecorder.class);
  private static final int SENDS = 10;

  /** A lost event is shown only for a while, since the next one may be weeks away. */
  private static final Duration LOSS_SHOWN = Duration.ofMinutes(5);

  private record Loss(String problem, long nanos) {}

  private final EventLoop loop;
  private final KubeApi api;
  private final String component;
  private final String nodeName;
  private final Backoff backoff = new Backoff(Duration.ofSeconds(1), Duration.ofSeconds(10));
  private final Queue<ObjectNode> waiting = new ArrayDeque<>();

  /** By namespace, since that is what permissions, quotas and deletion go by. */
  private final Map<String, Loss> losses = new LinkedHashMap<>();

  private Cancellable timer = Cancellable.NONE;
  private boolean closed;

  /** The component is the events' source, such as {@code davit-eviction-manager}. */
  public EventRecorder(EventLoop loop, KubeApi api, String component, String nodeName) {
    this.loop = loop;
    this.api = api;
    this.component = component;
    this.nodeName = nodeName;
  }

  /** Records what went as it should. The reason and the action are in UpperCamelCase. */
  public void normal(PodView pod, String reason, String action, String message) {
    record(pod, "Normal", reason, action, message);
  }

  /** Records what went wrong. */
  public void warning(PodView pod, String reason, String action, String message) {
    record(pod, "Warning", reason, action, message);
  }

  private void record(PodView pod, String type, String reason, String action, String message) {
    loop.check();
    String now = loop.now().truncatedTo(ChronoUnit.SECONDS).toString();
    ObjectNode event = JsonNodeFactory.instance.objectNode();
    event.put("apiVersion", "v1").put("kind", "Event");
    event
        .putObject("metadata")
        .put("namespace", pod.namespace())
        .put("name", component + "-" + UUID.randomUUID());
    event
        .putObject("involvedObject")
        .put("apiVersion", "v1")
        .put("kind", "Pod")
        .put("namespace", pod.namespace())
        .put("name", pod.name())
        .put("uid", pod.uid());
    event.putObject("source").put("component", component).put("host", nodeName);
    event.put("reportingComponent", component).put("reportingInstance", nodeName);
    event.put("type", type).put("reason", reason).put("action", action);
    event.put("message", Errors.oneLine(message));
    event.put("firstTimestamp", now).put("lastTimestamp", now).put("count", 1);

    if (waiting.size() >= MAX_WAITING) {
      lost(event, "cannot create events: " + MAX_WAITING + " are waiting already");
    } else if (!closed && waiting.add(event) && waiting.size() == 1) {
      send(1);
    }
  }

  private void send(int tries) {
    ObjectNode event = waiting.peek();
    if (event != null) {
      loop.then(api.create(Resource.EVENTS, event), (stored, error) -> sent(event, tries, error));
    }
  }

  private void sent(ObjectNode event, int tries, @Nullable Throwable error) {
    if (closed) {
      return;
    }
    ApiException failure = error == null ? null : ApiException.of(error);
    // A conflict means that an earlier try did arrive.
    if (failure == null || failure.isConflict()) {
      if (losses.remove(namespace(event)) != null) {
        log.info("recording events in {} works again", namespace(event));
      }
    } else if (tries < SENDS && failure.isTransient()) {
      timer = loop.schedule(failure.atLeastRetryAfter(backoff.next()), () -> send(tries + 1));
      return;
    } else {
      lost(event, Errors.describe(failure));
    }
    backoff.reset();
    waiting.remove();
    send(1);
  }

  private void lost(ObjectNode event, String problem) {
    dropOldLosses();
    if (losses.put(namespace(event), new Loss(problem, loop.nanoTime())) == null) {
      log.warn("an event in {} is lost: {}", namespace(event), problem);
    }
  }

  private void dropOldLosses() {
    losses.values().removeIf(loss -> loop.nanoTime() - loss.nanos() > LOSS_SHOWN.toNanos());
  }

  private static String namespace(ObjectNode event) {
    return event.at("/metadata/namespace").asString();
  }

  /** A line for health, if an event was lost in the last five minutes. */
  public Optional<String> problem() {
    loop.check();
    dropOldLosses();
    return losses.values().stream().map(Loss::problem).findFirst();
  }

  /** Drops the events that still wait. */
  public void close() {
    loop.check();
    closed = true;
    timer.cancel();
    waiting.clear();
  }
}
