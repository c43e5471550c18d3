package io.davit.kube.internal;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.status.Metrics;
import io.davit.kube.internal.client.FoundConfig;
import io.davit.kube.internal.client.HttpClients;
import io.davit.kube.internal.client.Libraries;
import io.davit.kube.internal.http.ApiConnection;
import io.davit.kube.internal.http.ApiException;
import io.davit.kube.internal.http.Call;
import io.davit.kube.internal.http.Encoding;
import io.davit.kube.internal.http.JsonEncoding;
import io.davit.kube.internal.http.PagedList;
import io.davit.kube.internal.http.Resource;
import io.davit.kube.internal.watch.ListWatch;
import io.davit.kube.internal.watch.Watch;
import io.davit.kube.internal.watch.WatchSource;
import io.fabric8.kubernetes.client.Config;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

/**
 * The API server, in JSON trees, so that fields we do not know survive a read and a write.
 *
 * <p>Any thread may call any method, and none blocks. A request is sent once, has a deadline (10 s
 * of real time by default), and fails with an {@link ApiException}; take it out with {@link
 * ApiException#of}. Futures complete on an HTTP thread, so continue with {@code
 * whenCompleteAsync(..., runtime.loop())}. The namespace is {@code ""} for cluster-scoped objects,
 * and for lists across all namespaces.
 */
public final class KubeApi {
  public static final Duration DEFAULT_TIMEOUT = Duration.ofSeconds(10);

  /** With that of pods, it keeps an agent's five watches under one request a minute in all. */
  private static final Duration QUIET_LIMIT = Duration.ofMinutes(9);

  private final EventLoop loop;
  private final Metrics metrics;
  private final ApiConnection connection;
  private final Duration timeout;
  private final boolean dryRun;

  private record Key(@Nullable KubernetesClient client) {}

  private KubeApi(
      EventLoop loop, Metrics metrics, ApiConnection connection, Duration timeout, boolean dryRun) {
    this.loop = loop;
    this.metrics = metrics;
    this.connection = connection;
    this.timeout = timeout;
    this.dryRun = dryRun;
  }

  /**
   * Returns the agent's connection through {@code client}, or, given null, to the API server that
   * {@code kubectl} or a pod would find. It closes with the agent; {@code client} stays open. The
   * agent's first connection also serves {@code context.pods()}, should anybody ask.
   *
   * @throws IllegalStateException if no API server is configured
   */
  public static KubeApi of(ComponentRuntime runtime, @Nullable KubernetesClient client) {
    return find(runtime, client).orElseThrow(FoundConfig::notConfigured);
  }

  /** As {@link #of}, for components that also work without an API server. */
  public static Optional<KubeApi> find(
      ComponentRuntime runtime, @Nullable KubernetesClient client) {
    Libraries.check();
    Optional<Config> found =
        client == null
            ? runtime.shared(Config.class, FoundConfig::find)
            : Optional.of(client.getConfiguration());
    Optional<KubeApi> api =
        found
            .map(config -> runtime.shared(new Key(client), () -> connect(runtime, client, config)))
            .map(shared ->
                new KubeApi(runtime.loop(), runtime.metrics(), shared, DEFAULT_TIMEOUT, false));
    api.ifPresent(via -> runtime.offerPods(() -> NodePods.of(runtime, via, runtime.nodeName())));
    return api;
  }

  private static ApiConnection connect(
      ComponentRuntime runtime, @Nullable KubernetesClient client, Config config) {
    // Without a KubernetesClient of our own, fabric8's DSL and model classes are never loaded.
    return client == null
        ? new ApiConnection(
            new HttpClients(config).newBuilder(config).build(),
            config,
            true,
            runtime.loop().workers())
        : new ApiConnection(client.getHttpClient(), config, false, runtime.loop().workers());
  }

  /** The same connection with another deadline for each request. */
  public KubeApi withTimeout(Duration timeout) {
    return new KubeApi(loop, metrics, connection, timeout, dryRun);
  }

  /** The same connection, with writes that the server checks and does not store. */
  public KubeApi dryRun() {
    return new KubeApi(loop, metrics, connection, timeout, true);
  }

  /** Reads the latest version of an object. An absent one fails with 404. */
  public CompletableFuture<ObjectNode> get(Resource resource, String namespace, String name) {
    return object(new Call("get", resource, namespace).name(name));
  }

  /** Reads from the API server's cache ({@code resourceVersion=0}), which may lag. */
  public CompletableFuture<ObjectNode> getCached(Resource resource, String namespace, String name) {
    return object(new Call("get", resource, namespace).name(name).query("resourceVersion", "0"));
  }

  /** Lists the objects that match a field selector, which may be empty. */
  public CompletableFuture<List<ObjectNode>> list(
      Resource resource, String namespace, String fieldSelector) {
    return list(resource, namespace, fieldSelector, Function.identity());
  }

  /** Lists with one object's tree in memory at a time. The decoder runs on an HTTP thread. */
  public <T> CompletableFuture<List<T>> list(
      Resource resource, String namespace, String fieldSelector, Function<ObjectNode, T> decoder) {
    List<T> all = new ArrayList<>();
    return new PagedList<>(
            connection,
            () -> new Call("list", resource, namespace).query("fieldSelector", fieldSelector),
            JsonEncoding.INSTANCE,
            timeout)
        .read(
            Runnable::run,
            page -> page.forEach(item -> all.add(decoder.apply(JsonEncoding.object(item)))))
        .thenApply(version -> all);
  }

  /** Creates an object in the namespace that its metadata names. */
  public CompletableFuture<ObjectNode> create(Resource resource, ObjectNode object) {
    return write(
        new Call("create", resource, JsonEncoding.INSTANCE.meta(object).namespace()), object);
  }

  /** Replaces an object; fails with 409 if its {@code resourceVersion} is out of date. */
  public CompletableFuture<ObjectNode> update(Resource resource, ObjectNode object) {
    return write(updateOf(resource, object), object);
  }

  /** As {@link #update}, for the status subresource. */
  public CompletableFuture<ObjectNode> updateStatus(Resource resource, ObjectNode object) {
    return write(updateOf(resource, object).subresource("status"), object);
  }

  /** Applies a JSON merge patch. A {@code metadata.resourceVersion} in it is a precondition. */
  public CompletableFuture<ObjectNode> patch(
      Resource resource, String namespace, String name, ObjectNode patch) {
    return write(new Call("patch", resource, namespace).name(name), patch);
  }

  /** As {@link #patch}, for the status subresource. */
  public CompletableFuture<ObjectNode> patchStatus(
      Resource resource, String namespace, String name, ObjectNode patch) {
    return write(new Call("patch", resource, namespace).name(name).subresource("status"), patch);
  }

  /**
   * Deletes an object. {@code options} is a DeleteOptions, with any preconditions; may be empty.
   */
  public CompletableFuture<ObjectNode> delete(
      Resource resource, String namespace, String name, ObjectNode options) {
    // When a DELETE has a body, the server reads the options from there alone.
    ObjectNode body = options.deepCopy();
    if (dryRun) {
      body.putArray("dryRun").add("All");
    }
    return write(new Call("delete", resource, namespace).name(name), body);
  }

  /** Posts to a subresource, such as a pod's {@code eviction}. */
  public CompletableFuture<ObjectNode> post(
      Resource resource, String namespace, String name, String subresource, ObjectNode body) {
    return write(new Call("create", resource, namespace).name(name).subresource(subresource), body);
  }

  /**
   * Starts to follow the objects, in all namespaces, that match a field selector. The caller closes
   * the watch.
   *
   * @param decoder runs on the loop, may keep the tree, and throws if the object is unusable
   * @param listener runs on the loop after the objects or their freshness changed, the first list
   *     included. Called off the loop, this method may return after the listener has first run.
   */
  public <T> Watch<T> watch(
      Resource resource, String fieldSelector, Function<ObjectNode, T> decoder, Runnable listener) {
    Function<JsonNode, T> checked = node -> decoder.apply(JsonEncoding.object(node));
    return watch(resource, fieldSelector, JsonEncoding.INSTANCE, checked, QUIET_LIMIT, listener);
  }

  <R, T> Watch<T> watch(
      Resource resource,
      String fieldSelector,
      Encoding<R> encoding,
      Function<R, T> decoder,
      Duration quietLimit,
      Runnable listener) {
    WatchSource<R> source =
        new WatchSource<>(connection, resource, fieldSelector, encoding, timeout);
    return new ListWatch<>(loop, metrics, source, decoder, quietLimit, listener).start();
  }

  /**
   * A consistent read of one object, undecoded. As a list, it needs no right that a watch lacks.
   */
  <R> CompletableFuture<List<R>> listNamed(
      Resource resource, String namespace, String name, Encoding<R> encoding) {
    return send(
        new Call("list", resource, namespace)
            .encoding(encoding)
            .query("fieldSelector", Watch.named(name)),
        body -> encoding.listing(body).items());
  }

  /** The same for every view of one connection. */
  Object identity() {
    return connection;
  }

  private static Call updateOf(Resource resource, ObjectNode object) {
    Encoding.Meta meta = JsonEncoding.INSTANCE.meta(object);
    return new Call("update", resource, meta.namespace()).name(meta.name());
  }

  private CompletableFuture<ObjectNode> write(Call call, ObjectNode body) {
    return object(call.body(body).query("dryRun", dryRun ? "All" : ""));
  }

  private CompletableFuture<ObjectNode> object(Call call) {
    return send(call, body -> JsonEncoding.object(JsonEncoding.parse(body)));
  }

  private <T> CompletableFuture<T> send(Call call, ApiConnection.Parser<T> parser) {
    return connection.send(call, timeout, parser);
  }
}
