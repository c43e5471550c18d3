package io.davit.examples;

import com.google.common.primitives.Longs;
import io.davit.core.PodView;
import io.davit.skeleton.Eviction;
import io.davit.skeleton.EvictionPlugin;
import io.davit.skeleton.Evictions;
import io.davit.skeleton.PluginContext;
import io.davit.skeleton.PluginRegistrationWrapper;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(description = "Evict pods that are older than their example.com/max-age-seconds.")
final class MaxAgeEvictionCommand implements Callable<Integer> {
  @Mixin private CommonOptions common = new CommonOptions();

  @Override
  public Integer call() throws InterruptedException {
    common.applyTo(PluginRegistrationWrapper.builder(new MaxAge())).build().runUntilShutdown();
    return 0;
  }

  static final class MaxAge implements EvictionPlugin {
    private static final String ANNOTATION = "example.com/max-age-seconds";
    private static final Logger log = LoggerFactory.getLogger(MaxAge.class);

    private volatile Supplier<Instant> clock = Instant::now;
    private volatile Set<String> warned = Set.of();

    @Override
    public String name() {
      return "max-age-eviction";
    }

    @Override
    public void start(PluginContext context) {
      clock = context.scheduler()::now;
    }

    @Override
    public Evictions evictPods(List<PodView> activePods) {
      Instant now = clock.get();
      List<Eviction> evictions = new ArrayList<>();
      Set<String> unreadable = new HashSet<>();
      for (PodView pod : activePods) {
        Optional<String> text = pod.annotation(ANNOTATION);
        if (text.isEmpty()) {
          continue;
        }
        Long maxAge = Longs.tryParse(text.get().strip());
        Duration age = Duration.between(pod.creationTime().orElse(now), now);
        if (maxAge == null || maxAge < 0) {
          unreadable.add(pod.uid());
          if (!warned.contains(pod.uid())) {
            log.warn("leaving {} alone: its {} is not a whole number of seconds", pod, ANNOTATION);
          }
        } else if (age.compareTo(Duration.ofSeconds(maxAge)) > 0) {
          evictions.add(Eviction.forced(pod, "older than " + maxAge + " s"));
        }
      }
      warned = unreadable;
      return Evictions.of(evictions);
    }
  }
}
