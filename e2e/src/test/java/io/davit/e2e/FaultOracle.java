package io.davit.e2e;

import static com.google.common.base.Preconditions.checkState;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Multiset;
import com.google.common.collect.Sets;
import com.google.common.collect.TreeMultiset;
import io.davit.e2e.FaultSite.Truth;
import io.davit.e2e.FaultSubject.Answer;
import io.davit.e2e.FaultSubject.Role;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/**
 * Keeps the truth changing, and compares every view with it. A view that is merely behind is an
 * {@link AssertionError}, to be tried again. Harm that waiting cannot undo is an {@link
 * IllegalStateException}.
 */
final class FaultOracle {
  private static final String VICTIM = "victim";
  private static final int HOLDERS = 3;

  private static final class Holder {
    final String name;
    final String uid;
    final String device;
    boolean running;
    boolean settled;
    String ticket;

    Holder(String name, String uid, String device) {
      this.name = name;
      this.uid = uid;
      this.device = device;
    }
  }

  private final FaultSite site;
  private final Cluster cluster;
  private final FaultFleet fleet;
  private final List<Holder> holders = new ArrayList<>();
  private final List<Holder> leaving = new ArrayList<>();
  private final Set<String> owedRelease = new HashSet<>();
  private final Map<String, String> spared = new HashMap<>();
  private final Set<String> events = new HashSet<>();
  private final Multiset<String> tally = TreeMultiset.create();
  private long eventBytes;
  private Truth truth = new Truth(0, "");
  private String profile = "";
  private int serial;

  FaultOracle(FaultSite site, Cluster cluster, FaultFleet fleet) throws IOException {
    this.site = site;
    this.cluster = cluster;
    this.fleet = fleet;
    Files.createFile(site.events());
    spare("protected", Map.of(FaultPlugins.QOS_LEVEL, "system_cores"));
    spare(VICTIM, Map.of());
    advance();
  }

  Multiset<String> tally() {
    return tally;
  }

  /** Changes what every plugin says, and the profile if the API server allows. */
  void advance() throws IOException {
    tell(new Truth(truth.epoch() + 1, truth.doomed()));
    if (cluster.isWritable()) {
      profile = "hash-" + truth.epoch();
      cluster.publishProfile(profile);
    }
  }

  /** Has the eviction plugin name the victim. */
  void doom() throws IOException {
    if (!spared.containsKey(VICTIM)) {
      spare(VICTIM, Map.of());
    }
    tell(new Truth(truth.epoch(), spared.remove(VICTIM)));
    tally.add("pods doomed");
  }

  /** Puts an innocent pod under the victim's name, while an eviction may be on its way. */
  void replaceVictim() {
    if (!spared.containsKey(VICTIM)) {
      cluster.deletePod(VICTIM, true);
      spare(VICTIM, Map.of());
      tally.add("doomed pods replaced");
    }
  }

  /** Adds a pod with a card, a claim and a ticket, and deletes one if there are enough. */
  void churn(Random random) throws IOException {
    int choice = random.nextInt(HOLDERS);
    boolean forced = random.nextInt(3) == 0;
    if (holders.size() == HOLDERS) {
      retire(holders.get(choice), forced);
    }
    addHolder();
  }

  void retireAll() throws IOException {
    for (Holder holder : List.copyOf(holders)) {
      retire(holder, false);
    }
  }

  private void addHolder() {
    Set<String> taken =
        Stream.concat(holders.stream(), leaving.stream())
            .map(h -> h.device)
            .collect(Collectors.toSet());
    String device =
        IntStream.range(0, FaultPlugins.DEVICES)
            .mapToObj(i -> "dev-" + i)
            .filter(name -> !taken.contains(name))
            .findFirst()
            .orElseThrow(() -> new AssertionError("rejected pods hold every device"));
    String name = "holder-" + ++serial;
    holders.add(new Holder(name, cluster.createHolder(name, device), device));
  }

  private void retire(Holder holder, boolean forced) throws IOException {
    checkNoHarm(cluster.pods());
    holders.remove(holder);
    leaving.add(holder);
    if (holder.settled) {
      owedRelease.add(holder.name);
    }
    cluster.deletePod(holder.name, forced);
    tally.add("pods deleted by force", forced ? 1 : 0);
  }

  private void spare(String name, Map<String, String> annotations) {
    spared.put(name, cluster.createPod(name, annotations));
  }

  private void tell(Truth next) throws IOException {
    truth = next;
    site.tell(next);
  }

  /** Passes if every view is the truth, and every process is ready. */
  void check() throws IOException {
    Map<String, Cluster.Pod> pods = cluster.pods();
    checkNoHarm(pods);
    checkPublished();
    checkPods(pods);
    checkProcesses();
    for (Holder holder : holders) {
      if (!holder.settled) {
        holder.settled = true;
        tally.add("pods admitted");
      }
    }
  }

  /** A release may come long after its pod's end, so this is no part of {@link #check}. */
  void checkReleases() throws IOException {
    readEvents();
    assertThat(owedRelease).as("deleted pods whose cards were never released").isEmpty();
  }

  private void checkNoHarm(Map<String, Cluster.Pod> pods) throws IOException {
    readEvents();
    Map<String, String> innocent = new HashMap<>(spared);
    holders.forEach(holder -> innocent.put(holder.name, holder.uid));
    innocent.forEach((name, uid) -> {
      Cluster.Pod pod = pods.get(name);
      checkState(pod != null && pod.uid().equals(uid) && !pod.deleted(), "%s was evicted", name);
    });
    for (Holder holder : holders) {
      String name = holder.name;
      String phase = pods.get(name).phase();
      holder.running |= phase.equals("Running");
      if (holder.running) {
        checkState(!phase.equals("Failed"), "%s was admitted, and has failed", name);
        checkState(!events.contains("released " + name), "%s lost its card", name);
        checkState(!events.contains("unprepared " + name), "%s lost its claim", name);
      }
    }
  }

  private void checkPublished() {
    assertThat(cluster.supply(FaultPlugins.GAUGE))
        .as("the kubelet's gauges")
        .isEqualTo(new Cluster.Supply(truth.gauges(), truth.healthyGauges()));
    assertThat(cluster.supply(FaultPlugins.CARD))
        .as("the kubelet's cards")
        .isEqualTo(new Cluster.Supply(FaultPlugins.DEVICES, FaultPlugins.DEVICES));
    List<JsonNode> slices = cluster.slices();
    assertThat(slices.toString()).doesNotContain("\"allowMultipleAllocations\":true");
    assertThat(slices)
        .flatMap(slice -> slice.at("/spec/devices").valueStream().toList())
        .map(device -> device.at("/attributes/epoch/int").asInt())
        .as("the slices' epochs")
        .isEqualTo(Collections.nCopies(FaultPlugins.DEVICES, truth.epoch()));
    assertThat(cluster.nodeResource().at("/metadata/labels"))
        .as("the reported labels")
        .isEqualTo(JsonMapper.shared().valueToTree(truth.labels()));
  }

  private void checkPods(Map<String, Cluster.Pod> pods) throws IOException {
    for (Holder holder : List.copyOf(leaving)) {
      if (!pods.containsKey(holder.name)) {
        cluster.deleteClaim(holder.name);
        leaving.remove(holder);
      }
    }
    for (Holder holder : List.copyOf(holders)) {
      // A real kubelet rejects for good a pod that arrives while its plugin is away.
      if (pods.get(holder.name).phase().equals("Failed")) {
        retire(holder, false);
        addHolder();
        tally.add("pods rejected");
      }
    }
    assertThat(leaving).map(holder -> holder.name).as("pods that should end").isEmpty();
    assertThat(holders.stream().filter(holder -> !holder.running).map(holder -> holder.name))
        .as("pods that should run on %s", cluster)
        .isEmpty();
    assertThat(pods.values()).map(Cluster.Pod::uid).as("the victim").doesNotContain(truth.doomed());
  }

  private void checkProcesses() throws IOException {
    List<String> uids = holders.stream().map(holder -> holder.uid).toList();
    List<String> names = holders.stream().map(holder -> holder.name).toList();
    Map<Role, Answer> answers = new EnumMap<>(Role.class);
    for (Role role : Role.STANDING) {
      answers.put(role, fleet.ask(role, String.join(" ", uids), Answer.class));
    }
    Answer agent = answers.get(Role.AGENT);
    for (Holder holder : holders) {
      if (holder.settled) {
        String name = holder.name;
        checkState(agent.held().containsKey(holder.uid), "the agent forgot %s", name);
        checkState(answers.get(Role.DRA).held().containsKey(name), "the driver forgot %s", name);
        checkState(
            answers.get(Role.DEVICE).held().containsKey(name), "%s's card is forgotten", name);
      }
    }
    answers.forEach((role, answer) ->
        assertThat(answer.health().ready() && answer.health().live())
            .as("%s is ready: %s", role, answer.health())
            .isTrue());
    for (Holder holder : holders) {
      String held = agent.held().getOrDefault(holder.uid, "");
      if (holder.ticket != null) {
        checkState(held.startsWith(holder.ticket + " "), "%s lost its ticket", holder.name);
      }
      String limit = Long.toString(cluster.memoryLimit(holder.name));
      assertThat(held)
          .as("the agent's allocation for %s, against its container's limit", holder.name)
          .isEqualTo(limit + " " + truth.epoch());
      holder.ticket = limit;
    }
    assertThat(agent.profile()).as("the profile").isEqualTo(profile);
    assertThat(answers.get(Role.QRM).held().keySet()).as("tickets").isEqualTo(Set.copyOf(uids));
    assertThat(answers.get(Role.DRA).held().keySet()).as("claims").isEqualTo(Set.copyOf(names));
    assertThat(answers.get(Role.NRI).held().keySet()).as("containers").isEqualTo(Set.copyOf(names));
    assertThat(Sets.difference(Set.copyOf(names), answers.get(Role.DEVICE).held().keySet()))
        .as("holders that the device plugin has not seen")
        .isEmpty();
    String[] cdi = site.cdiDir().toFile().list((dir, name) -> name.endsWith(".json"));
    assertThat(cdi == null ? 0 : cdi.length).as("CDI files").isEqualTo(holders.size());
  }

  private void readEvents() throws IOException {
    try (InputStream in = Files.newInputStream(site.events())) {
      in.skipNBytes(eventBytes);
      String text = new String(in.readAllBytes(), UTF_8);
      String whole = text.substring(0, text.lastIndexOf('\n') + 1);
      eventBytes += whole.length();
      whole.lines().forEach(events::add);
    }
    owedRelease.removeIf(name -> events.contains("released " + name));
  }
}
