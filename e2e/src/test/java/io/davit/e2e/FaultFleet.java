package io.davit.e2e;

import static com.google.common.base.Preconditions.checkState;

import io.davit.e2e.FaultSubject.Role;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.awaitility.Awaitility;
import tools.jackson.databind.json.JsonMapper;

/** The processes of a fault run: one for each role, and two while they overlap. */
final class FaultFleet {
  private final RealNode node;
  private final FaultSite site;
  private final Path kubeconfig;
  private final int speed;
  private final Duration poll;
  private final Map<Role, Program> current = new EnumMap<>(Role.class);
  private final List<String> options =
      new ArrayList<>(
          List.of(
              "-XX:+UseSerialGC",
              "--enable-native-access=ALL-UNNAMED",
              "-Xmx64m",
              "-XX:MaxDirectMemorySize=32m",
              "-XX:+ExitOnOutOfMemoryError",
              "-XX:NativeMemoryTracking=summary"));

  FaultFleet(RealNode node, FaultSite site, Path kubeconfig, int speed, Duration poll) {
    this.node = node;
    this.site = site;
    this.kubeconfig = kubeconfig;
    this.speed = speed;
    this.poll = poll;
  }

  Program get(Role role) {
    return current.get(role);
  }

  /** Makes this instance the one that is asked, and that faults strike. */
  void keep(Role role, Program program) {
    current.put(role, program);
  }

  /** Starts an instance, and leaves any other running. */
  void start(Role role, String... jvmOptions) {
    Launch launch =
        Launch.besideExamples(
            role.name().toLowerCase(Locale.ROOT),
            FaultSubject.class,
            role.name(),
            site.root().toString(),
            site.kubeletDir().toString(),
            Integer.toString(speed),
            Long.toString(poll.toMillis()));
    keep(
        role,
        node.start(
            launch.jvm(options.toArray(String[]::new)).jvm(jvmOptions).kubeconfig(kubeconfig)));
  }

  /** Starts a Go plugin that offers other devices under the gauges' name. */
  Program startRival() {
    return node.start(
        Launch.go(
            "go-device-plugin", site.kubeletDir().resolve("device-plugins").toString(), "99"));
  }

  void startAll() {
    for (Role role : Role.STANDING) {
      start(role, "-XX:DumpLoadedClassList=" + site.root().resolve(role + ".classes"));
    }
  }

  /** Archives the classes that the first instances loaded, which halves each later start. */
  void shareClasses() {
    String all = site.root().resolve("all").toString();
    String archive = "-XX:SharedArchiveFile=" + all + ".jsa";
    node.run(
        "sh",
        "-c",
        "sed '/^@/d; s/ .*//' \"$0\"/*.classes | sort -u >\"$1\"",
        site.root().toString(),
        all);
    node.run(
        Launch.JAVA,
        "-Xshare:dump",
        "-XX:SharedClassListFile=" + all,
        archive,
        "-cp",
        Launch.EXAMPLES);
    options.add(archive);
  }

  /** Waits for an instance's answer. One that ends by itself, or is stuck, fails the run. */
  <T> T ask(Role role, String question, Class<T> type) throws IOException {
    Program program = get(role);
    Path answer = site.answerOf(program.pid());
    Runnable alive = () -> checkState(program.isAlive(), "%s has ended by itself", role);
    alive.run();
    program.send(question);
    Awaitility.await(role + " answers")
        .pollInSameThread()
        .pollInterval(Duration.ofMillis(3))
        .failFast(alive::run)
        .until(() -> Files.exists(answer));
    T result = JsonMapper.shared().readValue(answer, type);
    Files.delete(answer);
    return result;
  }
}
