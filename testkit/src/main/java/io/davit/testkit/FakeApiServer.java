package io.davit.testkit;

import com.google.common.net.InetAddresses;
import com.google.common.util.concurrent.ThreadFactoryBuilder;
import com.google.protobuf.ByteString;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import io.davit.core.PodView;
import io.davit.proto.dra.Claim;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.BiConsumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/**
 * An API server on loopback, for any resource, with controls to make it misbehave.
 *
 * <pre>{@code
 * try (FakeApiServer server = FakeApiServer.start();
 *     KubernetesClient client = KubeClients.forUrl(server.url())) {
 *   server.put("nodes", "{\"metadata\": {\"name\": \"node-1\"}}");
 * }
 * }</pre>
 *
 * <p>A resource is named by its plural alone, and the namespace is {@code ""} at cluster scope.
 * Every resource has a status subresource. Patches are JSON merge patches. A delete or an eviction
 * removes the object at once. There are no schemas, defaults, finalizers or discovery, but for the
 * size limits of ResourceSlices, their taints' times and the keys of a claim's device status. Any
 * thread may call any method.
 *
 * <p>A pod is the same in JSON and in protobuf, however it was put: in all that {@link PodView}
 * reads, and in commands, plain variables, ports, tolerations, claims and conditions. Its other
 * fields, such as volumes and probes, show only in the form in which it was put.
 */
public final class FakeApiServer implements AutoCloseable {
  /**
   * Runs on a request's own thread before it is served. It may block, or throw {@link ApiRefusal}.
   */
  @FunctionalInterface
  public interface Hook {
    void before(ApiRequest request) throws InterruptedException;
  }

  /** A hook or fault that lasts until it is closed. */
  public interface Fault extends AutoCloseable {
    @Override
    void close();
  }

  private final ApiStore store = new ApiStore();
  private final DraApiRules dra = new DraApiRules();
  private final ApiWrites writes =
      new ApiWrites(store, new CopyOnWriteArrayList<>(List.of(dra::admit)));
  private final List<Hook> hooks = new CopyOnWriteArrayList<>();
  private final Queue<ApiRequest> requests = new ConcurrentLinkedQueue<>();
  private final ExecutorService threads =
      Executors.newCachedThreadPool(
          new ThreadFactoryBuilder().setDaemon(true).setNameFormat("fake-api-server-%d").build());
  private final HttpServer http;
  private volatile boolean stopped;
  private volatile @Nullable String token;

  private FakeApiServer(HttpServer http) {
    this.http = http;
  }

  /** Starts a server on a free port. */
  public static FakeApiServer start() {
    // The JDK's only switch for TCP_NODELAY. Without it, each answer waits 40 ms for an ACK.
    System.getProperties().putIfAbsent("sun.net.httpserver.nodelay", "true");
    try {
      FakeApiServer server =
          new FakeApiServer(
              HttpServer.create(
                  new InetSocketAddress(InetAddresses.forString("127.0.0.1"), 0), 1024));
      server.http.createContext("/", server::handle);
      server.http.setExecutor(server.threads);
      server.http.start();
      return server;
    } catch (IOException e) {
      throw new UncheckedIOException("cannot listen on loopback", e);
    }
  }

  /** The server's address, as in {@code http://127.0.0.1:40123}. */
  public String url() {
    return "http://127.0.0.1:" + http.getAddress().getPort();
  }

  /** The text of a kubeconfig file for this server, with the token that it now requires. */
  public String kubeconfig() {
    ObjectNode config = JsonMapper.shared().createObjectNode();
    config.put("apiVersion", "v1").put("kind", "Config").put("current-context", "fake");
    entry(config, "cluster").put("server", url());
    entry(config, "user").put("token", token);
    entry(config, "context").put("cluster", "fake").put("user", "fake");
    return config.toString();
  }

  private static ObjectNode entry(ObjectNode config, String kind) {
    return config.putArray(kind + "s").addObject().put("name", "fake").putObject(kind);
  }

  /** Creates or replaces an object, status included, and returns it as stored. */
  public ObjectNode put(String resource, String json) {
    return put(resource, JsonMapper.shared().readValue(json, ObjectNode.class));
  }

  /** Creates or replaces an object, status included, and returns it as stored. */
  public ObjectNode put(String resource, ObjectNode object) {
    if (object.at("/metadata/name").asString("").isEmpty()) {
      throw new IllegalArgumentException("the object needs a metadata.name: " + object);
    }
    return store.put(resource, object.deepCopy(), ByteString.EMPTY).json().deepCopy();
  }

  /**
   * Creates or replaces a pod. Protobuf clients get exactly its bytes, until it is next changed.
   */
  public void put(PodView pod) {
    store.put("pods", ApiPods.json(pod.bytes()), pod.bytes());
  }

  /**
   * Stores a ResourceClaim in {@code default} whose one request, {@code dev}, has been allocated
   * these devices of a driver on a node, and the Node if it is absent.
   *
   * @return what {@link FakeKubelet#prepare} takes
   */
  public Claim putClaim(String name, String driver, String node, String... devices) {
    if (get("nodes", "", node).isEmpty()) {
      put("nodes", object("v1", "Node", node));
    }
    ObjectNode claim = object("resource.k8s.io/v1", "ResourceClaim", name);
    claim.withObjectProperty("metadata").put("namespace", "default");
    for (String device : devices) {
      claim
          .withArray("/status/allocation/devices/results")
          .addObject()
          .put("request", "dev")
          .put("driver", driver)
          .put("pool", node)
          .put("device", device);
    }
    String uid = put("resourceclaims", claim).at("/metadata/uid").asString();
    return Claim.newBuilder().setNamespace("default").setName(name).setUid(uid).build();
  }

  private static ObjectNode object(String apiVersion, String kind, String name) {
    ObjectNode object = JsonMapper.shared().createObjectNode();
    object.put("apiVersion", apiVersion).put("kind", kind).putObject("metadata").put("name", name);
    return object;
  }

  /** A copy of the object. */
  public Optional<ObjectNode> get(String resource, String namespace, String name) {
    return store.get(resource, namespace, name).map(object -> object.json().deepCopy());
  }

  /** Copies of the resource's objects, by namespace and name. */
  public List<ObjectNode> list(String resource) {
    return store.all(resource).stream().map(object -> object.json().deepCopy()).toList();
  }

  /** Removes the object, and says whether there was one. */
  public boolean delete(String resource, String namespace, String name) {
    return store.delete(resource, namespace, name);
  }

  /** Every request so far, in order, refused and held ones included. */
  public List<ApiRequest> requests() {
    return List.copyOf(requests);
  }

  /** The requests so far with this verb on this resource or its subresources. */
  public List<ApiRequest> requests(String verb, String resource) {
    return requests.stream().filter(request -> request.is(verb, resource)).toList();
  }

  /** Empties the request log. */
  public void clearRequests() {
    requests.clear();
  }

  /** The watches being served. One that its client left stays until it is next written to. */
  public List<ApiRequest> watches() {
    return store.watches();
  }

  /** Adds a hook for every request. */
  public Fault intercept(Hook hook) {
    hooks.add(hook);
    return () -> hooks.remove(hook);
  }

  /**
   * Adds a hook that sees the object which a create, update or patch would store, in dry runs too.
   * It may change the object, or throw {@link ApiRefusal}. It must not block.
   */
  public Fault admit(BiConsumer<ApiRequest, ObjectNode> hook) {
    writes.admission().add(hook);
    return () -> writes.admission().remove(hook);
  }

  /**
   * Drops the fields of one of DRA's feature gates, such as {@code DRADeviceTaints}, from what
   * clients write.
   */
  public Fault disableFeatureGate(String gate) {
    return dra.disable(gate);
  }

  /** Answers the matching requests with an HTTP error; a 403 is that of a missing permission. */
  public Fault refuse(Predicate<ApiRequest> which, int code) {
    return intercept(request -> {
      if (which.test(request)) {
        throw new ApiRefusal(code, "refused by the test" + (code == 403 ? denial(request) : ""));
      }
    });
  }

  private static String denial(ApiRequest request) {
    return ": User \"test\" cannot %s resource \"%s\""
        .formatted(request.verb(), request.resource());
  }

  /** Leaves the matching requests unanswered. Closing the fault serves them. */
  public Fault hold(Predicate<ApiRequest> which) {
    CountDownLatch released = new CountDownLatch(1);
    Fault hook =
        intercept(request -> {
          if (which.test(request)) {
            released.await();
          }
        });
    return () -> {
      hook.close();
      released.countDown();
    };
  }

  /** From now on, answers 401 to new requests without this bearer token. */
  public void requireToken(String token) {
    this.token = token;
  }

  /** Makes the open watches stay open and never send anything again. New ones work. */
  public void silenceWatches() {
    store.silenceWatches();
  }

  /** Sends the bookmarks that watches otherwise get once a minute of real time. */
  public void sendBookmarks() {
    store.bookmarkAll();
  }

  /** Ends the open watches in good order, as when their time is up. */
  public void endWatches() {
    store.endWatches("END");
  }

  /** Forgets past events, so that the open watches, and any from an older version, get 410. */
  public void expireWatches() {
    store.forgetHistory();
  }

  /**
   * Begins an outage: watches break, and connections are dropped unanswered and unlogged. The port
   * stays ours, and {@code put} and {@code delete} go on working.
   */
  public void stop() {
    stopped = true;
    store.endWatches("DROP");
  }

  /** Ends the outage. */
  public void resume() {
    stopped = false;
  }

  @Override
  public void close() {
    stop();
    http.stop(0);
    threads.shutdownNow();
  }

  private void handle(HttpExchange raw) throws IOException {
    ApiExchange exchange = new ApiExchange(raw, () -> stopped);
    try {
      exchange.dropIfStopped();
      ApiRequest request = exchange.read();
      requests.add(request);
      String wanted = token;
      if (wanted != null && !exchange.header("Authorization").equals("Bearer " + wanted)) {
        throw new ApiRefusal(401, "Unauthorized");
      }
      for (Hook hook : hooks) {
        hook.before(request);
      }
      exchange.dropIfStopped();
      exchange.serve(request, writes);
    } catch (ApiRefusal refusal) {
      exchange.refuse(refusal);
    } catch (RuntimeException e) {
      exchange.refuse(new ApiRefusal(500, e.toString()));
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new IOException("closed", e);
    }
  }
}
