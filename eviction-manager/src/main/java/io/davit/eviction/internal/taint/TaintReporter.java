package io.davit.eviction.internal.taint;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import com.google.common.base.Splitter;
import io.davit.core.Checkpoint;
import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.text.Errors;
import io.davit.proto.reporter.ReportContent;
import io.davit.skeleton.NodeResource.QosLevel;
import io.davit.skeleton.NodeResource.Taint;
import io.davit.skeleton.PluginContext;
import io.davit.skeleton.ReporterPlugin;
import io.davit.skeleton.Reports;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Reports conditions as taints of the CustomNodeResource. Each report replaces the last, so it
 * saves its taints, and after a restart begins with those.
 */
public final class TaintReporter implements ReporterPlugin {
  private static final Logger log = LoggerFactory.getLogger(TaintReporter.class);
  private static final String CHECKPOINT = "eviction-taints";
  private static final int VERSION = 1;

  private final boolean dryRun;
  private final FailureState outage = new FailureState(log, "keeping taints through a restart");

  /** Null until the manager has acted. Before that, another may be saving newer taints. */
  private volatile Conditions.@Nullable Holding holding;

  private volatile boolean loaded;
  private volatile @Nullable PluginContext context;
  private volatile List<Taint> inherited = List.of();
  private volatile List<Taint> saved = List.of();
  private volatile List<Taint> reported = List.of();

  public TaintReporter(boolean dryRun) {
    this.dryRun = dryRun;
  }

  @Override
  public String name() {
    return "cnr-taint-reporter";
  }

  @Override
  public void start(PluginContext context) {
    this.context = context;
    loaded = false;
  }

  private void load() {
    try {
      Optional<Checkpoint> stored = requireNonNull(context).checkpoints().read(CHECKPOINT, VERSION);
      saved = stored.map(TaintReporter::decode).orElse(List.of());
      inherited = saved;
    } catch (IOException e) {
      failed(e);
    }
  }

  @Override
  public synchronized List<ReportContent> report() {
    if (dryRun) {
      return List.of();
    }
    Conditions.Holding latest = holding;
    if (!loaded) {
      load();
      loaded = latest != null;
    }
    Conditions.Holding now = latest != null ? latest : new Conditions.Holding(List.of(), true);
    List<Taint> taints =
        Stream.concat(
                inherited.stream().filter(taint -> now.inherits(taint.key())),
                now.conditions().stream()
                    .flatMap(
                        met -> met.effects().stream().map(effect -> taint(met.taintKey(), effect))))
            .distinct()
            .toList();
    if (!taints.equals(saved)) {
      save(taints);
    }
    reported = taints;
    return List.of(Reports.nodeResourceTaints(taints));
  }

  /** Those of the last report. */
  public Stream<ActiveTaint> active() {
    return reported.stream().map(taint -> new ActiveTaint("cnr", taint.key(), taint.effect()));
  }

  /** Loop only. */
  public void update(Conditions.Holding now) {
    boolean changed = !now.equals(holding);
    holding = now;
    PluginContext started = context;
    if (changed && started != null) {
      started.changed();
    }
  }

  private void save(List<Taint> taints) {
    String lines =
        taints.stream().map(taint -> taint.key() + " " + taint.effect() + "\n").collect(joining());
    try {
      requireNonNull(context).checkpoints().write(CHECKPOINT, VERSION, lines.getBytes(UTF_8));
      saved = taints;
      outage.end();
    } catch (IOException e) {
      failed(e);
    }
  }

  /** The report goes out all the same: a full disk may be the very condition. */
  private void failed(IOException e) {
    outage.fail(Errors.describe(e) + "; a restart may lift the CustomNodeResource's taints");
  }

  private static List<Taint> decode(Checkpoint checkpoint) {
    return new String(checkpoint.payload(), UTF_8)
        .lines()
        .map(Splitter.on(' ')::splitToList)
        .map(words -> taint(words.get(0), words.get(1)))
        .toList();
  }

  private static Taint taint(String key, String effect) {
    return Taint.of(key, effect, QosLevel.RECLAIMED_CORES);
  }
}
