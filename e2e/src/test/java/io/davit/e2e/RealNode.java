package io.davit.e2e;

import static com.google.common.base.Preconditions.checkState;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import org.awaitility.Awaitility;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/**
 * The throw-away node that this JVM runs on, one for each test class.
 *
 * <pre>{@code
 * @RegisterExtension static final RealNode node = new RealNode();
 * }</pre>
 *
 * <p>After each test, the programs it started are killed, a stopped part of the node is started,
 * and the pods it created are deleted. What {@code @BeforeAll} starts lasts for the class.
 * Awaitility waits up to two minutes by default. The output of programs and the node's logs are
 * kept in {@code target/node-logs/CLASS}.
 */
final class RealNode
    implements BeforeAllCallback, BeforeEachCallback, AfterEachCallback, AfterAllCallback {
  static final String NAME = "node-1";
  static final Path KUBELET_DIR = Path.of("/var/lib/kubelet");
  static final String API_SERVER = "https://198.51.100.1";

  private static final Map<String, String> QUICK_PATHS =
      Map.of("pod", "/api/v1/namespaces/default/pods/", "node", "/api/v1/nodes/");

  private final List<Program> programs = new CopyOnWriteArrayList<>();
  private final List<String> pods = new CopyOnWriteArrayList<>();
  private final AtomicInteger serial = new AtomicInteger();
  private int classPrograms;
  private int classPods;
  private Path logs;
  private ApiReader api;

  /** Whether this is Kubernetes 1.34 with containerd 1.6, and not 1.37 with containerd 2.4. */
  static boolean is134() {
    return "1.34".equals(System.getenv("K8S"));
  }

  /** Whether this is the emulated machine, where all {@code *VmIT} classes share one node. */
  static boolean isEmulated() {
    return System.getenv("IN_VM") != null;
  }

  @Override
  public void beforeAll(ExtensionContext context) throws IOException, GeneralSecurityException {
    checkState(System.getenv("NODE_DIR") != null, "run this test on a node, with e2e/run");
    Awaitility.setDefaultTimeout(Duration.ofMinutes(isEmulated() ? 6 : 2));
    Awaitility.setDefaultPollDelay(Duration.ZERO);
    Awaitility.setDefaultPollInterval(Duration.ofMillis(isEmulated() ? 3000 : 250));
    api = new ApiReader(dir());
    String name = context.getRequiredTestClass().getSimpleName();
    logs = Path.of("target/node-logs", is134() ? name + "-1.34" : name);
    run("rm", "-rf", logs.toString());
    run("mkdir", "-p", logs.toString());
  }

  @Override
  public void beforeEach(ExtensionContext context) {
    classPrograms = programs.size();
    classPods = pods.size();
  }

  @Override
  public void afterEach(ExtensionContext context) {
    List<Program> started = programs.subList(classPrograms, programs.size());
    started.forEach(Program::close);
    started.clear();
    run("sh", "-ec", "for part in apiserver containerd kubelet; do nodectl start $part; done");
    delete(pods.subList(classPods, pods.size()));
  }

  private void delete(List<String> created) {
    if (!created.isEmpty()) {
      // Forced, because a pod with a claim cannot end once its driver is gone.
      List<String> args =
          new ArrayList<>(List.of("delete", "pod", "--force", "--ignore-not-found"));
      args.addAll(created.stream().distinct().toList());
      kubectl(args.toArray(String[]::new));
      created.clear();
    }
  }

  @Override
  public void afterAll(ExtensionContext context) {
    programs.forEach(Program::close);
    if (isEmulated()) {
      delete(pods);
    }
    run("sh", "-c", "cp \"$NODE_DIR\"/*.log \"$NODE_DIR\"/audit.jsonl \"$0\"", logs.toString());
  }

  /** A directory that goes away with the node. It holds {@code kubelet.log} and the like. */
  Path dir() {
    return Path.of(System.getenv("NODE_DIR"));
  }

  /** Starts a program, with the administrator's {@code KUBECONFIG} and {@code NODE_NAME} set. */
  Program start(Launch launch) {
    Program program = new Program(launch, logs.resolve(launch.name + "-" + serial.addAndGet(1)));
    programs.add(program);
    return program;
  }

  /** Starts a command of the examples jar. */
  Program example(String command, String... args) {
    return start(Launch.example(command, args));
  }

  /** Runs a program to its end, requires exit code 0, and returns its standard output. */
  String run(String program, String... args) {
    Path output = dir().resolve("run-" + serial.incrementAndGet());
    try (Program running = new Program(Launch.of(program, args), output)) {
      return running.awaitSuccess();
    }
  }

  /** Throws {@link AssertionError} on failure, so {@code untilAsserted} tries again. */
  String kubectl(String... args) {
    return run("kubectl", args);
  }

  /**
   * Takes {@code start|stop|restart}, {@code kubelet|apiserver|containerd}, and extra flags for
   * that part.
   */
  void nodectl(String... args) {
    run("nodectl", args);
  }

  /** Reads an object or a list, as in {@code get("kcnr", RealNode.NAME)}; fails if it is absent. */
  JsonNode get(String... what) {
    if (what.length == 2 && !what[1].startsWith("-") && QUICK_PATHS.containsKey(what[0])) {
      return api(QUICK_PATHS.get(what[0]) + what[1]);
    }
    List<String> args = new ArrayList<>(List.of("get", "-o", "json"));
    args.addAll(List.of(what));
    return JsonMapper.shared().readTree(kubectl(args.toArray(String[]::new)));
  }

  /** Reads a path of the API server, which is much cheaper to poll than kubectl. */
  JsonNode api(String path) {
    return api.get(path);
  }

  /** Creates or updates the objects of a YAML or JSON manifest. */
  void apply(String manifest) {
    kubectl("apply", "--validate=false", "-f", write("manifest", manifest).toString());
  }

  /** Creates a pod without waiting for it. */
  void create(TestPod pod) {
    pods.add(pod.name());
    apply(pod.manifest());
  }

  /** Creates a pod, waits until it runs, and returns it. */
  JsonNode runPod(TestPod pod) {
    create(pod);
    return awaitPhase(pod.name(), "Running");
  }

  /** Waits for a pod's phase, and fails at once if it ends in another. */
  JsonNode awaitPhase(String name, String phase) {
    List<String> settled = List.of(phase, "Failed", "Succeeded");
    JsonNode pod =
        await("pod " + name + " is " + phase)
            .until(() -> get("pod", name), found -> settled.contains(phaseOf(found)));
    assertThat(phaseOf(pod)).as("%s", pod.path("status")).isEqualTo(phase);
    return pod;
  }

  /** Runs a shell command in a pod and returns its standard output. */
  String exec(String pod, String script) {
    return kubectl("exec", pod, "--", "sh", "-c", script);
  }

  /** Runs a shell command in one container of a pod. */
  String exec(String pod, String container, String script) {
    return kubectl("exec", pod, "-c", container, "--", "sh", "-c", script);
  }

  /** What the current run of a container has printed. */
  String logs(String pod, String container) {
    return kubectl("logs", pod, "-c", container);
  }

  /** The kubelet runs each manifest that is written into this directory. */
  Path staticPodDir() {
    return dir().resolve("static-pods");
  }

  /** Deletes a pod, and waits until the kubelet has finished with it. */
  void deletePod(String name) {
    kubectl("delete", "pod", name);
  }

  /** Waits until the Node object offers this many of an extended resource. */
  void awaitAllocatable(String resource, int count) {
    await()
        .untilAsserted(() ->
            assertThat(get("node", NAME).at("/status/allocatable").path(resource).asString("0"))
                .as("allocatable %s", resource)
                .isEqualTo(Integer.toString(count)));
  }

  /**
   * Creates a service account, or replaces its rights, and returns a kubeconfig for it.
   *
   * @param rules ClusterRole rules in YAML, as in <code>{apiGroups: [""], resources: [pods], verbs:
   *     [list]}</code>
   */
  Path account(String name, String... rules) {
    apply(
        """
        apiVersion: v1
        kind: ServiceAccount
        metadata: {name: %1$s}
        ---
        apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRole
        metadata: {name: %1$s}
        rules: [%2$s]
        ---
        apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata: {name: %1$s}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %1$s}
        subjects: [{kind: ServiceAccount, name: %1$s, namespace: default}]
        """
            .formatted(name, String.join(", ", rules)));
    JsonNode config = JsonMapper.shared().readTree(kubectl("config", "view", "-o", "json"));
    ((ObjectNode) config.at("/users/0/user"))
        .put("token", kubectl("create", "token", name).strip());
    return write("kubeconfig", config.toString());
  }

  /** Every request for a resource so far, but for the scheduler's and most of the kubelet's. */
  List<AuditEvent> audit() {
    String log = run("cat", dir().resolve("audit.jsonl").toString());
    // A watch is logged when it starts and when it ends. The last line may be half written.
    Map<String, AuditEvent> byId = new LinkedHashMap<>();
    log.substring(0, log.lastIndexOf('\n') + 1)
        .lines()
        .map(JsonMapper.shared()::readTree)
        .forEach(event -> byId.put(event.path("auditID").asString(), AuditEvent.of(event)));
    return List.copyOf(byId.values());
  }

  /** Installs the CRDs in the directory {@code davit.crds} or, without it, minimal ones. */
  void installKatalystCrds() {
    Path own = Path.of(System.getProperty("davit.crds"));
    String source = Files.isDirectory(own) ? own.toString() : "src/test/resources/crds";
    System.out.println("Installing the CRDs in " + source);
    kubectl("apply", "--server-side", "-f", source);
    await().untilAsserted(() -> kubectl("get", "kcnr,cnc,spd"));
  }

  private static String phaseOf(JsonNode pod) {
    return pod.at("/status/phase").asString("");
  }

  /** Writes a new file in {@link #dir}. */
  Path write(String name, String content) {
    try {
      return Files.writeString(dir().resolve(name + "-" + serial.incrementAndGet()), content);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
