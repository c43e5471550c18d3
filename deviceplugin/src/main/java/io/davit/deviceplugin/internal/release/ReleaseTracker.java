package io.davit.deviceplugin.internal.release;

import static com.google.common.base.Preconditions.checkState;

import io.davit.core.Checkpoint;
import io.davit.core.CheckpointStore;
import io.davit.core.ComponentHealth;
import io.davit.core.internal.concurrent.CallGuard;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Poller;
import io.davit.core.internal.grpc.Sockets;
import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.status.Metrics;
import io.davit.core.internal.text.Errors;
import io.davit.deviceplugin.Device;
import io.davit.deviceplugin.DevicePlugin;
import io.davit.proto.podresources.PodResources;
import io.davit.skeleton.internal.PodResourcesConnection;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Calls {@link DevicePlugin#released}. The checkpoint is the only record of who holds what, so
 * restarted and overlapping instances agree. A holding ends on one of three proofs: the kubelet
 * that listed it no longer does; a later kubelet that knows its pods does not list it; or the
 * kubelet allocates one of its devices again. In each case its pod must have no process left.
 */
public final class ReleaseTracker {
  private static final Logger log = LoggerFactory.getLogger(ReleaseTracker.class);

  /** Above what the connection may take by itself, so that its error is the one reported. */
  public static final Duration LISTING_TIMEOUT = Duration.ofSeconds(30);

  /** How long a kubelet gets to admit its pods, which it does one by one. */
  private static final Duration SETTLE = Duration.ofSeconds(30);

  private static final Duration SOON = Duration.ofMillis(200);

  /** How long an allocation waits for the last holder's processes. No pod is admitted meanwhile. */
  private static final Duration EXIT_PATIENCE = Duration.ofSeconds(3);

  /** Opens the checkpoints, which may block. */
  public interface Store {
    CheckpointStore get() throws IOException;
  }

  private record Survey(PodListing listing, List<Holding> missing) {}

  private final EventLoop loop;
  private final Metrics metrics;
  private final Store store;
  private final HolderPods holders;
  private final DevicePlugin plugin;
  private final String resourceName;
  private final String checkpoint;
  private final PodResourcesConnection connection;
  private final CallGuard listing;
  private final CallGuard releasing;
  private final Poller<Optional<Survey>> poller;
  private final FailureState outage;

  /** Why the latest listing got no answer. */
  private volatile @Nullable String silence;

  // Confined to the loop.
  private final Set<Long> underWay = new HashSet<>();
  private final Map<Long, String> failures = new LinkedHashMap<>();
  private @Nullable Cancellable soon;
  private boolean open;
  private String kubelet = "";
  private long kubeletSince;
  private long answeredAt;
  private @Nullable Long contactSince;

  public ReleaseTracker(
      EventLoop loop,
      Metrics metrics,
      Store store,
      DevicePlugin plugin,
      HolderPods holders,
      PodResourcesConnection connection,
      CallGuard listing,
      CallGuard releasing,
      Duration interval) {
    this.loop = loop;
    this.metrics = metrics;
    this.store = store;
    this.holders = holders;
    this.plugin = plugin;
    this.resourceName = plugin.resourceName();
    this.checkpoint = "device-holders/" + resourceName;
    this.connection = connection;
    this.listing = listing;
    this.releasing = releasing;
    outage = new FailureState(log, "the pod listing of " + resourceName);
    poller = new Poller<>(loop, listing, interval, this::survey, this::accept);
  }

  /** Fails if the checkpoint cannot be read, since then no allocation could be answered. */
  public CompletableFuture<?> open() {
    loop.check();
    open = true;
    answeredAt = loop.nanoTime();
    poller.start();
    return loop.blocking(this::read);
  }

  public void close() {
    loop.check();
    open = false;
    poller.stop();
    if (soon != null) {
      soon.cancel();
      soon = null;
    }
  }

  /** Lists ahead of the next poll, which a short-lived pod might not last until. Any thread. */
  public void lookSoon() {
    loop.execute(() -> {
      if (open && soon == null) {
        soon =
            loop.schedule(
                SOON,
                () -> {
                  soon = null;
                  poller.changed();
                });
      }
    });
  }

  /** Releases the devices from their last holders, on the calling thread. */
  public void beforeAllocating(List<Device> devices) throws Exception {
    Set<String> ids = devices.stream().map(Device::id).collect(Collectors.toSet());
    for (Holding holding : read()) {
      if (holding.deviceIds().stream().anyMatch(ids::contains)) {
        awaitExit(holding);
        release(holding);
      }
    }
  }

  private void awaitExit(Holding holding) throws InterruptedException {
    for (Duration left = EXIT_PATIENCE; holders.stillRuns(holding); left = left.minus(SOON)) {
      checkState(
          left.isPositive(),
          "%s was deleted by force, and still runs with %s",
          holding.holder(),
          holding.deviceIds());
      Thread.sleep(SOON);
    }
  }

  public ComponentHealth health() {
    List<String> problems =
        Stream.of(
                Optional.ofNullable(silence),
                listing.lastFailure(),
                holders.problem(),
                failures.values().stream().findFirst())
            .flatMap(Optional::stream)
            .toList();
    return new ComponentHealth(true, true, problems);
  }

  /** Empty if there is no answer, or if a restart or a release may have overtaken it. */
  private Optional<Survey> survey() throws IOException {
    List<Holding> before = read();
    Optional<Sockets.Identity> asked = connection.kubelet();
    List<PodResources> pods;
    try {
      pods = connection.list();
      silence = null;
    } catch (IOException e) {
      silence = Errors.describe(e);
      return Optional.empty();
    }
    if (asked.isEmpty() || !asked.equals(connection.kubelet())) {
      return Optional.empty();
    }
    PodListing answer =
        new PodListing(asked.get().inode() + "@" + asked.get().boundAt(), pods, resourceName);
    List<Holding> merged = answer.mergeInto(before);
    if (!merged.equals(before) && !replace(before, merged)) {
      return Optional.empty();
    }
    holders.update(merged, answer::shows);
    List<Holding> missing =
        merged.stream()
            .filter(holding -> !answer.shows(holding) && !holders.stillRuns(holding))
            .toList();
    return Optional.of(new Survey(answer, missing));
  }

  private void accept(Optional<Survey> result, @Nullable Throwable error) {
    if (error != null) {
      return;
    }
    long now = loop.nanoTime();
    String unanswered = silence;
    if (unanswered != null) {
      // Every kubelet restart fails a listing or two, which is not worth a warning.
      if (now - answeredAt >= SETTLE.toNanos()) {
        outage.fail(unanswered);
      }
      return;
    }
    answeredAt = now;
    outage.end();
    if (result.isEmpty()) {
      lookSoon();
      return;
    }
    PodListing answer = result.get().listing();
    if (!answer.kubelet().equals(kubelet)) {
      kubelet = answer.kubelet();
      kubeletSince = now;
      contactSince = null;
    }
    if (contactSince == null && answer.provesApiServerContact()) {
      contactSince = now;
    }
    boolean knowsItsPods = contactSince != null && now - contactSince >= SETTLE.toNanos();
    failures.keySet().retainAll(result.get().missing().stream().map(Holding::token).toList());
    for (Holding holding : result.get().missing()) {
      if (knowsItsPods || holding.kubelet().equals(kubelet)) {
        releaseInBackground(holding);
      } else if (now - kubeletSince < SETTLE.toNanos()) {
        lookSoon();
      }
    }
  }

  private void releaseInBackground(Holding holding) {
    if (underWay.add(holding.token())) {
      // After a failure the holding is still in the checkpoint, and the next poll finds it.
      loop.then(
          releasing.run(holding.holder().toString(), () -> release(holding)),
          (_, error) -> {
            underWay.remove(holding.token());
            if (error == null) {
              failures.remove(holding.token());
            } else {
              failures.put(
                  holding.token(),
                  "released of %s for %s failed: %s"
                      .formatted(resourceName, holding.holder(), Errors.describe(error)));
            }
          });
    }
  }

  /** Locks the one holding, so that a slow callback holds up only allocations of its devices. */
  private void release(Holding holding) throws Exception {
    store
        .get()
        .locked(
            checkpoint + "/" + holding.token(),
            () -> {
              Optional<Holding> saved =
                  read().stream().filter(held -> held.token() == holding.token()).findAny();
              if (saved.isEmpty()) {
                return false;
              }
              List<String> ids = saved.get().deviceIds();
              plugin.released(holding.holder(), ids);
              metrics.add("device_plugin_released", ids.size(), "resource", resourceName);
              forget(holding);
              return true;
            });
  }

  private void forget(Holding holding) throws IOException {
    store
        .get()
        .update(
            checkpoint,
            Holding.VERSION,
            saved -> {
              List<Holding> rest = new ArrayList<>(decode(saved));
              rest.removeIf(held -> held.token() == holding.token());
              return Optional.of(Holding.encode(rest));
            });
  }

  private boolean replace(List<Holding> expected, List<Holding> next) throws IOException {
    return store
        .get()
        .locked(
            checkpoint,
            () -> {
              boolean unchanged = read().equals(expected);
              if (unchanged) {
                store.get().write(checkpoint, Holding.VERSION, Holding.encode(next));
              }
              return unchanged;
            });
  }

  private List<Holding> read() throws IOException {
    return decode(store.get().read(checkpoint, Holding.VERSION));
  }

  private static List<Holding> decode(Optional<Checkpoint> saved) throws IOException {
    return saved.isEmpty() ? List.of() : Holding.decode(saved.get().payload());
  }
}
