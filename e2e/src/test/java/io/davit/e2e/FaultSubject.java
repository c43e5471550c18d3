package io.davit.e2e;

import static com.google.common.base.Preconditions.checkState;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Splitter;
import com.google.common.collect.Maps;
import com.google.common.collect.Sets;
import io.davit.core.Checkpoint;
import io.davit.core.CheckpointStore;
import io.davit.core.Component;
import io.davit.core.ComponentHealth;
import io.davit.core.NodeAgent;
import io.davit.core.Scheduler;
import io.davit.deviceplugin.DevicePluginManager;
import io.davit.dra.DraDriverManager;
import io.davit.dra.HeldClaim;
import io.davit.eviction.EvictionManager;
import io.davit.node.Machine;
import io.davit.nri.NriPluginManager;
import io.davit.reporter.ReporterManager;
import io.davit.resource.ResourceManager;
import io.davit.skeleton.PluginRegistrationWrapper;
import io.davit.spd.ServiceProfileDescriptor;
import io.davit.spd.SpdException;
import io.davit.spd.SpdFetcher;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryType;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.management.ObjectName;

/**
 * One process of a fault run. Its arguments are a {@link Role}, the {@link FaultSite}'s two
 * directories, how many times too fast its clock runs, and its polling period in real milliseconds.
 * It answers each line of standard input in a file, and ends with that input.
 */
public final class FaultSubject {
  enum Role {
    AGENT,
    DEVICE,
    DRA,
    REPORTER,
    EVICTION,
    QRM,
    NRI,
    /** A second agent in the same directory, which hosts only reporters and publishes nothing. */
    OTHER_HOST;

    /** Those that run throughout. */
    static final Set<Role> STANDING = Sets.immutableEnumSet(EnumSet.range(AGENT, NRI));
  }

  /**
   * What a process believes.
   *
   * @param held by pod or claim: for the agent its ticket and epoch, and otherwise nothing
   */
  record Answer(ComponentHealth health, Map<String, String> held, String profile, int httpPort) {}

  /** What a process uses after a full collection. */
  record Usage(long threads, long descriptors, long heapKib, long directKib) {}

  static final String USAGE = "usage";

  private final FaultSite site;
  private final int speed;
  private final Duration poll;
  private final Path stateDir;
  private Component component;
  private Ledger ledger = _ -> Map.of();
  private Supplier<String> profile = () -> "";

  private interface Ledger {
    Map<String, String> held(List<String> pods) throws IOException;
  }

  private FaultSubject(Role role, FaultSite site, int speed, Duration realPoll) {
    this.site = site;
    this.speed = speed;
    poll = realPoll.multipliedBy(speed);
    stateDir = site.disk().resolve(role.name());
    Component.Builder<?> builder =
        switch (role) {
          case AGENT -> agent();
          case DEVICE -> device();
          case DRA -> dra();
          case REPORTER -> hosted(PluginRegistrationWrapper.builder(new FaultPlugins.Labels(site)));
          case EVICTION ->
              hosted(
                  PluginRegistrationWrapper.builder(new FaultPlugins.Doom(site, Machine.local())));
          case QRM -> qrm();
          case NRI -> nri();
          case OTHER_HOST -> ReporterManager.builder().publish(false).pluginDir(site.pluginDir());
        };
    builder.stateDir(stateDir).httpPort(0);
    if (speed > 1) {
      builder.scheduler(new FastClock(speed));
    }
    component = builder.build();
  }

  public static void main(String[] args) throws Exception {
    FaultSite site = new FaultSite(Path.of(args[1]), Path.of(args[2]));
    FaultSubject subject =
        new FaultSubject(
            Role.valueOf(args[0]),
            site,
            Integer.parseInt(args[3]),
            Duration.ofMillis(Long.parseLong(args[4])));
    subject.component.start();
    Runtime.getRuntime().addShutdownHook(new Thread(subject.component::close));
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      FaultSite.replace(
          site.answerOf(ProcessHandle.current().pid()),
          line.equals(USAGE) ? usage() : subject.answer(line));
    }
    System.exit(0);
  }

  private Answer answer(String podUids) throws IOException {
    List<String> pods = Splitter.on(' ').omitEmptyStrings().splitToList(podUids);
    return new Answer(
        component.health(),
        ledger.held(pods),
        profile.get(),
        component.httpAddress().orElseThrow().getPort());
  }

  private Component.Builder<?> agent() {
    ResourceManager resources =
        ResourceManager.builder().reconcileInterval(poll).callTimeout(timeout()).build();
    EvictionManager evictions =
        EvictionManager.builder().roundInterval(poll).callTimeout(timeout()).build();
    ReporterManager reports =
        ReporterManager.builder()
            .publish(true)
            .writeInterval(poll)
            .callTimeout(timeout())
            .add(evictions.taintReporter())
            .build();
    SpdFetcher profiles = SpdFetcher.builder().cacheTtl(poll).build();
    profile =
        () -> {
          try {
            return profiles
                .lookup("default", "web")
                .profile()
                .map(ServiceProfileDescriptor::hash)
                .orElse("");
          } catch (SpdException e) {
            return e.toString();
          }
        };
    ledger =
        pods -> {
          Map<String, String> held = new HashMap<>();
          for (String uid : pods) {
            for (var info : resources.allocations(uid).getOrDefault("main", Map.of()).values()) {
              held.put(uid, info.getAllocationResult() + " " + info.getAnnotationsOrThrow("epoch"));
            }
          }
          return held;
        };
    return NodeAgent.builder()
        .pluginDir(site.pluginDir())
        .add(resources)
        .add(evictions)
        .add(reports)
        .add(profiles);
  }

  private Component.Builder<?> device() {
    // A pod is owed a release only once a listing has shown it, and the checkpoint tells when.
    ledger =
        pods -> {
          byte[] saved =
              CheckpointStore.open(stateDir)
                  .read("device-holders/" + FaultPlugins.CARD, Integer.MAX_VALUE)
                  .map(Checkpoint::payload)
                  .orElse(new byte[0]);
          Matcher names = Pattern.compile("holder-\\d+").matcher(new String(saved, UTF_8));
          return keys(names.results().map(name -> name.group()).toList());
        };
    return DevicePluginManager.builder()
        .add(new FaultPlugins.Cards(site))
        .add(new FaultPlugins.Gauges(site))
        .pluginDir(site.kubeletDir().resolve("device-plugins"))
        .podResourcesSocket(site.kubeletDir().resolve("pod-resources/kubelet.sock"))
        .pollInterval(poll)
        .callTimeout(timeout());
  }

  private Component.Builder<?> dra() {
    ledger =
        pods ->
            keys(
                ((DraDriverManager) component)
                    .heldClaims(FaultPlugins.DRIVER).stream().map(HeldClaim::name).toList());
    return DraDriverManager.builder()
        .add(new FaultPlugins.Driver(site))
        .pluginDir(site.kubeletDir().resolve("plugins_registry"))
        .cdiDir(site.cdiDir())
        .pollInterval(poll)
        .callTimeout(timeout());
  }

  private Component.Builder<?> qrm() {
    FaultPlugins.Tickets tickets = new FaultPlugins.Tickets(site);
    ledger = pods -> keys(tickets.holders());
    return hosted(PluginRegistrationWrapper.builder(tickets));
  }

  private Component.Builder<?> nri() {
    Map<String, String> census = new ConcurrentHashMap<>();
    ledger = _ -> keys(List.copyOf(census.values()));
    return NriPluginManager.builder().add(new FaultPlugins.Census(census)).callTimeout(timeout());
  }

  private Component.Builder<?> hosted(PluginRegistrationWrapper.Builder builder) {
    return builder.pluginDir(site.pluginDir()).pollInterval(poll).callTimeout(timeout());
  }

  private Duration timeout() {
    return Duration.ofSeconds(speed > 1 ? 3L * speed : 8);
  }

  private static Map<String, String> keys(List<String> names) {
    return Maps.toMap(names, _ -> "");
  }

  private static Usage usage() throws Exception {
    System.gc();
    // The usage now would include the buffers that threads have taken since.
    long heap =
        ManagementFactory.getMemoryPoolMXBeans().stream()
            .filter(pool -> pool.getType() == MemoryType.HEAP)
            .mapToLong(pool -> pool.getCollectionUsage().getUsed())
            .sum();
    // The JVM's own books, where direct memory is "Other", also see what Netty takes past the
    // pools.
    Object books =
        ManagementFactory.getPlatformMBeanServer()
            .invoke(
                new ObjectName("com.sun.management:type=DiagnosticCommand"),
                "vmNativeMemory",
                new Object[] {new String[] {"summary"}},
                new String[] {String[].class.getName()});
    Matcher direct = Pattern.compile("Other \\(reserved=(\\d+)KB").matcher(books.toString());
    checkState(direct.find(), books);
    return new Usage(
        Path.of("/proc/self/task").toFile().list().length,
        Path.of("/proc/self/fd").toFile().list().length,
        heap / 1024,
        Long.parseLong(direct.group(1)));
  }

  /** Shortens the back-offs and grace periods that have no setting. */
  private static final class FastClock implements Scheduler {
    private final ScheduledThreadPoolExecutor timer = new ScheduledThreadPoolExecutor(1);
    private final long origin = System.nanoTime();
    private final int speed;

    FastClock(int speed) {
      this.speed = speed;
      timer.setRemoveOnCancelPolicy(true);
    }

    @Override
    public long nanoTime() {
      return (System.nanoTime() - origin) * speed;
    }

    @Override
    public Instant now() {
      return Instant.now();
    }

    @Override
    public Future<?> schedule(Duration delay, Runnable task) {
      return timer.schedule(task, delay.toNanos() / speed + 1, TimeUnit.NANOSECONDS);
    }
  }
}
