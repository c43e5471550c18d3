package io.davit.e2e;

import com.google.common.collect.Multiset;
import com.google.common.collect.TreeMultiset;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.function.Predicate;
import org.awaitility.Awaitility;
import org.awaitility.core.ConditionFactory;

/**
 * Strikes an agent and a plugin of each kind with faults that a seed chooses, and requires them to
 * converge after each round. The seed fixes the faults and their order, though not their timing.
 */
final class FaultRun implements AutoCloseable {
  private static final Duration PATIENCE = Duration.ofMinutes(3);

  final FaultFleet fleet;
  private final Cluster cluster;
  private final FaultOracle oracle;
  private final List<Fault> faults;
  private final long seed = Long.getLong("davit.seed", 1);
  private final Random random = new Random(seed);
  private final Duration poll;
  private final int speed;
  private final Multiset<String> struck = TreeMultiset.create();
  private final List<Long> recoveryMillis = new ArrayList<>();
  private final Set<String> slow = new HashSet<>();
  private final long begun = System.nanoTime();

  /**
   * The processes' clocks run {@code speed} times too fast, and {@code poll} is in real time.
   *
   * @param root in the node's private {@code /run}, so that the mount ends with the node
   */
  FaultRun(RealNode node, Path root, Cluster cluster, int speed, Duration poll) throws IOException {
    this.cluster = cluster;
    this.speed = speed;
    this.poll = poll;
    FaultSite site = new FaultSite(root, cluster.kubeletDir());
    String disk = Files.createDirectories(site.disk()).toString();
    node.run("mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk);
    String cdi = Files.createDirectory(site.cdiDir()).toString();
    cluster.stopRuntime();
    node.run("mount", "--mkdir", "--bind", cdi, "/var/run/cdi");
    cluster.startRuntime();
    fleet = new FaultFleet(node, site, cluster.kubeconfig(), speed, poll);
    oracle = new FaultOracle(site, cluster, fleet);
    faults = Fault.all(site, cluster, fleet, random);
    fleet.startAll();
    converge("the start");
    oracle.churn(random);
    converge("the first pod");
  }

  /** A run on the fakes, which borrows only the node's namespaces. */
  static FaultRun onFakes(RealNode node, int speed, Duration poll) throws IOException {
    node.nodectl("stop", "kubelet");
    node.nodectl("stop", "apiserver");
    node.nodectl("stop", "containerd");
    node.run("rm", "-f", "/var/run/nri/nri.sock");
    Path root = Path.of("/run/fakes");
    return new FaultRun(node, root, new FakeCluster(root.resolve("kubelet"), speed), speed, poll);
  }

  /** Strikes this many faults, unless {@code davit.faults} says otherwise. */
  void strike(int byDefault) throws IOException, InterruptedException {
    int count = Integer.getInteger("davit.faults", byDefault);
    if (count > 50) {
      fleet.shareClasses();
    }
    while (struck.size() < count) {
      round(Math.min(count - struck.size(), 1 + random.nextInt(3)), fault -> true);
    }
    finish();
  }

  /** Up to this many faults at once, with changes of the truth during them and after. */
  void round(int size, Predicate<Fault> allowed) throws IOException, InterruptedException {
    List<Fault> chosen = choose(size, allowed);
    String name = "round %d of seed %d: %s".formatted(recoveryMillis.size() + 1, seed, chosen);
    System.out.println(Instant.now() + " " + name);
    boolean doom = random.nextBoolean();
    boolean replace = random.nextBoolean();
    // A change of the truth makes everybody write again, which could hide what a fault left.
    boolean changeAfter = random.nextBoolean();
    boolean churnFirst = random.nextInt(3) == 0;
    // Most faults are brief. One in twenty outlasts the deadline of a call.
    long millis = random.nextInt(20) == 0 ? 11_000 / Math.min(speed, 3) : random.nextInt(300);

    // These are still in flight when the faults strike.
    oracle.advance();
    if (doom) {
      oracle.doom();
    }
    if (churnFirst) {
      oracle.churn(random);
    }
    Thread.sleep(random.nextInt(100));

    List<Fault.Repair> repairs = new ArrayList<>();
    for (Fault fault : chosen) {
      repairs.add(fault.strike().begin());
    }
    oracle.advance();
    boolean writable = cluster.isWritable();
    if (writable) {
      changePods(replace, !churnFirst);
    }
    Thread.sleep(millis);

    Collections.shuffle(repairs, random);
    for (Fault.Repair repair : repairs) {
      repair.end();
    }
    long repaired = System.nanoTime();
    if (!writable) {
      changePods(replace, !churnFirst);
    }
    if (changeAfter) {
      oracle.advance();
    }
    converge(name);
    recoveryMillis.add(Duration.ofNanos(System.nanoTime() - repaired).toMillis());
  }

  private void changePods(boolean replace, boolean churn) throws IOException {
    if (replace) {
      oracle.replaceVictim();
    }
    if (churn) {
      oracle.churn(random);
    }
  }

  /** Kinds take turns, however many targets they have, so a short run meets them all. */
  private List<Fault> choose(int size, Predicate<Fault> allowed) {
    List<Fault> left = new ArrayList<>(faults.stream().filter(allowed).toList());
    List<Fault> chosen = new ArrayList<>();
    while (chosen.size() < size) {
      List<String> kinds = left.stream().map(Fault::kind).distinct().toList();
      int fewest = kinds.stream().mapToInt(struck::count).min().orElseThrow();
      String kind = any(kinds.stream().filter(each -> struck.count(each) == fewest).toList());
      Fault fault = any(left.stream().filter(each -> each.kind().equals(kind)).toList());
      left.removeIf(each -> each.target().equals(fault.target()));
      chosen.add(fault);
      struck.add(kind);
    }
    return chosen;
  }

  private <T> T any(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }

  /** Deletes the pods, requires that all they held is given back, and prints the totals. */
  void finish() throws IOException {
    oracle.retireAll();
    converge("the last pod");
    patiently("the releases").untilAsserted(oracle::checkReleases);
    List<Long> sorted = recoveryMillis.stream().sorted().toList();
    System.out.printf(
        "Seed %d: %d faults in %d rounds and %d s: %s; %s; converged in a median %d ms, at most %d ms%n",
        seed,
        struck.size(),
        sorted.size(),
        Duration.ofNanos(System.nanoTime() - begun).toSeconds(),
        struck,
        oracle.tally(),
        sorted.get(sorted.size() / 2),
        sorted.getLast());
  }

  private void converge(String after) {
    patiently("convergence after " + after).untilAsserted(oracle::check);
  }

  private ConditionFactory patiently(String what) {
    return Awaitility.await(what)
        .pollInSameThread()
        // Soon at first, and then seldom enough to leave the processors to those who are starting.
        .pollInterval((count, previous) -> poll.multipliedBy(Math.min(count, 5)).dividedBy(2))
        .conditionEvaluationListener(condition -> {
          if (!condition.isSatisfied()
              && condition.getElapsedTimeInMS() > 30_000
              && slow.add(what)) {
            System.out.println("Still waiting: " + condition.getDescription());
          }
        })
        .atMost(PATIENCE);
  }

  @Override
  public void close() {
    cluster.close();
  }
}
