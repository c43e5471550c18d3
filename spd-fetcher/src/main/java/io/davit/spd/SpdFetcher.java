package io.davit.spd;

import static java.util.concurrent.CompletableFuture.completedFuture;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.AgentContext;
import io.davit.core.Component;
import io.davit.core.ComponentHealth;
import io.davit.core.PodView;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.status.Metrics;
import io.davit.core.internal.text.Checks;
import io.davit.core.internal.text.Errors;
import io.davit.core.internal.text.Names;
import io.davit.kube.internal.KubeApi;
import io.davit.spd.internal.Entry;
import io.davit.spd.internal.InvalidNames;
import io.davit.spd.internal.ProfileCache;
import io.davit.spd.internal.ProfileCheckpoints;
import io.davit.spd.internal.ProfileKey;
import io.davit.spd.internal.ProfileTable;
import io.davit.spd.internal.SpdSettings;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeoutException;
import java.util.function.BiFunction;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Looks up service profiles. The first lookup of a name fetches it. After that, lookups come from
 * memory, and the profile is fetched again in the background, at most once per TTL, whenever this
 * node's {@link CustomNodeConfig} does not show the cached hash. Profiles are kept on disk, so they
 * are served after a restart while the API server is away.
 *
 * <pre>{@code
 * try (SpdFetcher profiles = SpdFetcher.builder().build()) {
 *   profiles.start();
 *   profiles.lookup(pod).profile().ifPresent(profile -> use(profile.systemTargets()));
 * }
 * }</pre>
 *
 * <p>By default the TTL is 15 s, a first lookup waits up to 5 s, a profile expires after 10 minutes
 * without a lookup, and at most 100 requests are made a second. Any thread may call any method.
 */
public final class SpdFetcher extends Component {
  /** The annotation in which a pod names its profile. */
  public static final String POD_ANNOTATION = "spd.katalyst.kubewharf.io/name";

  private final SpdSettings settings;
  private final Function<PodView, Optional<String>> resolver;
  private final @Nullable KubernetesClient client;
  private final ProfileTable table = new ProfileTable(SpdLookup::new);
  private volatile @Nullable Running running;

  private record Running(EventLoop loop, ProfileCache cache, InvalidNames invalid) {}

  private SpdFetcher(Builder builder) {
    super("spd-fetcher", builder);
    settings =
        new SpdSettings(
            builder.cacheTtl,
            builder.lookupTimeout,
            builder.unusedTimeout,
            builder.requestsPerSecond,
            List.copyOf(builder.listeners),
            ServiceProfileDescriptor::new,
            CustomNodeConfig::new);
    resolver = builder.resolver;
    client = builder.client;
  }

  /** Returns a builder with the default settings. */
  public static Builder builder() {
    return new Builder();
  }

  /**
   * Looks up the profile that the pod names, in the pod's namespace. A pod that names one which
   * cannot exist has none, and is named in the log and in health.
   */
  public SpdLookup lookup(PodView pod) {
    return profileName(pod)
        .map(name -> forPod(pod, lookup(pod.namespace(), name)))
        .orElse(SpdLookup.NOT_NAMED);
  }

  /**
   * Looks up a profile. A cached answer takes no lock and does no I/O. Otherwise this blocks for at
   * most the lookup timeout; an interrupt ends the wait as {@code UNAVAILABLE} and stays set.
   */
  public SpdLookup lookup(String namespace, String name) {
    SpdLookup cached = cached(namespace, name);
    return cached != null ? cached : await(new ProfileKey(namespace.strip(), name.strip()));
  }

  /** As {@link #lookup(PodView)}, without blocking. */
  public CompletableFuture<SpdLookup> lookupAsync(PodView pod) {
    return profileName(pod)
        .map(name -> lookupAsync(pod.namespace(), name).thenApply(answer -> forPod(pod, answer)))
        .orElseGet(() -> completedFuture(SpdLookup.NOT_NAMED));
  }

  /**
   * As {@link #lookup(String, String)}, without blocking. The future is already complete for a
   * cached answer, and otherwise completes on a worker thread within the lookup timeout.
   */
  public CompletableFuture<SpdLookup> lookupAsync(String namespace, String name) {
    SpdLookup cached = cached(namespace, name);
    return cached != null
        ? completedFuture(cached)
        : miss(new ProfileKey(namespace.strip(), name.strip()), ProfileCache::missAsync);
  }

  /** This node's CNC as last seen; empty if it has none, or it has not been read. */
  public Optional<CustomNodeConfig> cnc() {
    return Optional.ofNullable(running).flatMap(now -> now.cache().cnc());
  }

  private SpdLookup forPod(PodView pod, SpdLookup answer) {
    if (answer.status() != SpdLookup.Status.INVALID_NAME) {
      return answer;
    }
    String problem =
        Errors.oneLine(
            "pod %s/%s has no profile: %s"
                .formatted(pod.namespace(), pod.name(), answer.problem().orElseThrow()));
    Optional.ofNullable(running).ifPresent(now -> now.invalid().seen(problem));
    return SpdLookup.badlyNamed(problem);
  }

  private Optional<String> profileName(PodView pod) {
    return resolver.apply(pod).map(String::strip).filter(name -> !name.isEmpty());
  }

  private @Nullable SpdLookup cached(String namespace, String name) {
    Entry entry = table.find(namespace, name);
    return entry == null ? null : entry.serve();
  }

  private SpdLookup await(ProfileKey key) {
    try {
      return miss(key, ProfileCache::miss).get(settings.lookupTimeout().toNanos(), NANOSECONDS);
    } catch (TimeoutException e) {
      return SpdLookup.unavailable(settings.timedOut(key));
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      return SpdLookup.unavailable("interrupted while waiting for profile " + key);
    } catch (ExecutionException e) {
      throw new AssertionError("a lookup's future never fails", e);
    }
  }

  private CompletableFuture<SpdLookup> miss(
      ProfileKey key, BiFunction<ProfileCache, ProfileKey, CompletableFuture<SpdLookup>> how) {
    try {
      Names.checkDnsLabel("namespace", key.namespace());
      Names.checkDnsSubdomain("profile name", key.name());
    } catch (IllegalArgumentException e) {
      return completedFuture(
          new SpdLookup(SpdLookup.Status.INVALID_NAME, null, Errors.describe(e)));
    }
    Running now = running;
    return now == null
        ? completedFuture(SpdLookup.unavailable(ProfileTable.NOT_RUNNING))
        : how.apply(now.cache(), key);
  }

  @Override
  protected void onStart(AgentContext context) throws IOException {
    ComponentRuntime runtime = ComponentRuntime.of(context);
    KubeApi api = KubeApi.of(runtime, client);
    EventLoop loop = runtime.loop();
    Metrics metrics = runtime.metrics();
    String nodeName = runtime.nodeName();
    ProfileCheckpoints checkpoints = new ProfileCheckpoints(loop, metrics, runtime.checkpoints());
    List<ServiceProfileDescriptor> restored = checkpoints.load();
    ProfileCache cache =
        loop.call(() ->
            new ProfileCache(loop, metrics, api, nodeName, settings, table, checkpoints, restored));
    running = new Running(loop, cache, new InvalidNames(loop));
  }

  @Override
  protected void onClose() {
    Running now = running;
    try {
      if (now != null) {
        Futures.await(now.loop().call(now.cache()::close), Duration.ofSeconds(5));
      }
    } finally {
      table.close();
    }
  }

  @Override
  protected ComponentHealth onHealth() {
    Running now = Objects.requireNonNull(running);
    return now.cache().health().and(new ComponentHealth(true, true, now.invalid().problems()));
  }

  /** Builds an {@link SpdFetcher}. */
  public static final class Builder extends Component.Builder<Builder> {
    private final List<SpdListener> listeners = new ArrayList<>();
    private Duration cacheTtl = Duration.ofSeconds(15);
    private Duration lookupTimeout = Duration.ofSeconds(5);
    private Duration unusedTimeout = Duration.ofMinutes(10);
    private int requestsPerSecond = 100;
    private Function<PodView, Optional<String>> resolver = pod -> pod.annotation(POD_ANNOTATION);
    private @Nullable KubernetesClient client;

    private Builder() {}

    /**
     * A client to use and leave open. The default finds the API server as a pod or kubectl would.
     */
    @CanIgnoreReturnValue
    public Builder client(KubernetesClient client) {
      this.client = Objects.requireNonNull(client, "client");
      return this;
    }

    /** The least time between two requests for one profile; up to a fifth is added at random. */
    @CanIgnoreReturnValue
    public Builder cacheTtl(Duration ttl) {
      cacheTtl = Checks.positive("cacheTtl", ttl);
      return this;
    }

    /** How long a lookup waits when nothing is cached. The request itself goes on. */
    @CanIgnoreReturnValue
    public Builder lookupTimeout(Duration timeout) {
      lookupTimeout = Checks.positive("lookupTimeout", timeout);
      return this;
    }

    /** How long a profile is kept without a lookup, not counting time with the API server away. */
    @CanIgnoreReturnValue
    public Builder unusedTimeout(Duration timeout) {
      unusedTimeout = Checks.positive("unusedTimeout", timeout);
      return this;
    }

    /** The most requests a second, for all profiles together. */
    @CanIgnoreReturnValue
    public Builder requestsPerSecond(int rate) {
      if (rate < 1 || rate > 1_000_000) {
        throw new IllegalArgumentException(
            "requestsPerSecond " + rate + " must be from 1 to 1000000");
      }
      requestsPerSecond = rate;
      return this;
    }

    /**
     * Finds a pod's profile name by other means than {@link #POD_ANNOTATION}. It runs on the thread
     * of each lookup, so calls overlap; what it throws reaches that caller.
     */
    @CanIgnoreReturnValue
    public Builder resolver(Function<PodView, Optional<String>> resolver) {
      this.resolver = Objects.requireNonNull(resolver, "resolver");
      return this;
    }

    /** Adds a listener. */
    @CanIgnoreReturnValue
    public Builder listener(SpdListener listener) {
      listeners.add(Objects.requireNonNull(listener, "listener"));
      return this;
    }

    @Override
    public SpdFetcher build() {
      return new SpdFetcher(this);
    }
  }
}
