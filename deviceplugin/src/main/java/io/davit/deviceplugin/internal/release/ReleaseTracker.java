package io.davit.deviceplugin.internal.release;

import io.davit.core.Checkpoint;
import io.davit.core.ComponentHealth;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.CallGuard;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.Poller;
import io.davit.core.internal.grpc.Sockets;
import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.text.Errors;
import io.davit.deviceplugin.Device;
import io.davit.deviceplugin.DevicePlugin;
import io.davit.proto.podresources.PodResources;
import io.davit.skeleton.internal.PodResourcesConnection;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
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
 * kubelet allocates one of its devices again.
 */
public final class ReleaseTracker {
  private static final Logger log = LoggerFactory.getLogger(ReleaseTracker.class);

  /** Above what the connection may take by itself, so that its error is the one reported. */
  public static final Duration LISTING_TIMEOUT = Duration.ofSeconds(30);

  /** How long a kubelet gets to admit its pods, which it does one by one. */
  private static final Duration SETTLE = Duration.ofSeconds(30);

  private static final Duration SOON = Duration.ofMillis(200);

  private record Survey(PodListing listing, List<Holding> missing) {}

  private final ComponentRuntime runtime;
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
  private @Nullable Cancellable soon;
  private boolean open;
  private String kubelet = "";
  private long kubeletSince;
  private long answeredAt;
  private @Nullable Long contactSince;

  public ReleaseTracker(
      ComponentRuntime runtime,
      DevicePlugin plugin,
      PodResourcesConnection connection,
      CallGuard listing,
      CallGuard releasing,
      Duration interval) {
    this.runtime = runtime;
    this.plugin = plugin;
    this.resourceName = plugin.resourceName();
    this.checkpoint = "device-holders/" + resourceName;
    this.connection = connection;
    this.listing = listing;
    this.releasing = releasing;
    outage = new FailureState(log, "the pod listing of " + resourceName);
    poller = new Poller<>(runtime.loop(), listing, interval, this::survey, this::accept);
  }

  /** Fails if the checkpoint cannot be read, since then no allocation could be answered. */
  public CompletableFuture<?> open() {
    runtime.loop().check();
    open = true;
    answeredAt = runtime.loop().nanoTime();
    poller.start();
    return runtime.loop().blocking(this::read);
  }

  public void close() {
    runtime.loop().check();
    open = false;
    poller.stop();
    if (soon != null) {
      soon.cancel();
      soon = null;
    }
  }

  /** Lists ahead of the next poll, which a short-lived pod might not last until. Any thread. */
  public void lookSoon() {
    runtime
        .loop()
        .execute(() -> {
          if (open && soon == null) {
            soon =
                runtime
                    .loop()
                    .schedule(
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
        release(holding);
      }
    }
  }

  public ComponentHealth health() {
    List<String> problems =
        Stream.of(Optional.ofNullable(silence), listing.lastFailure(), releasing.lastFailure())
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
    return Optional.of(
        new Survey(answer, merged.stream().filter(holding -> !answer.shows(holding)).toList()));
  }

  private void accept(Optional<Survey> result, @Nullable Throwable error) {
    if (error != null) {
      return;
    }
    long now = runtime.loop().nanoTime();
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
      runtime
          .loop()
          .then(
              releasing.run(() -> release(holding)),
              (_, error) -> underWay.remove(holding.token()));
    }
  }

  /** Locks the one holding, so that a slow callback holds up only allocations of its devices. */
  private void release(Holding holding) throws Exception {
    runtime
        .checkpoints()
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
              runtime.metrics().add("device_plugin_released", ids.size(), "resource", resourceName);
              forget(holding);
              return true;
            });
  }

  private void forget(Holding holding) throws IOException {
    runtime
        .checkpoints()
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
    return runtime
        .checkpoints()
        .locked(
            checkpoint,
            () -> {
              boolean unchanged = read().equals(expected);
              if (unchanged) {
                runtime.checkpoints().write(checkpoint, Holding.VERSION, Holding.encode(next));
              }
              return unchanged;
            });
  }

  private List<Holding> read() throws IOException {
    return decode(runtime.checkpoints().read(checkpoint, Holding.VERSION));
  }

  private static List<Holding> decode(Optional<Checkpoint> saved) throws IOException {
    return saved.isEmpty() ? List.of() : Holding.decode(saved.get().payload());
  }
}
