package io.davit.e2e;

import io.davit.e2e.FaultSubject.Role;
import io.davit.e2e.FaultSubject.Usage;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.ToLongFunction;
import org.assertj.core.api.SoftAssertions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.api.extension.RegisterExtension;

/**
 * A full agent and a plugin of each kind live through {@code davit.soak.minutes} of churn, while
 * all around them restarts. A short soak would show only their warming up, so there is no default.
 */
@EnabledIfSystemProperty(named = "davit.soak.minutes", matches = "\\d+")
class SoakIT {
  @RegisterExtension static final RealNode node = new RealNode();

  private static final Duration PAUSE = Duration.ofSeconds(3);

  @Test
  @Timeout(value = 7, unit = TimeUnit.DAYS)
  void threadsDescriptorsAndMemoryStayFlat() throws Exception {
    Map<Role, List<Usage>> samples = new EnumMap<>(Role.class);
    try (FaultRun run = FaultRun.onFakes(node, 1, Duration.ofMillis(500))) {
      run.fleet.shareClasses();
      Instant end = Instant.now().plus(Duration.ofMinutes(Long.getLong("davit.soak.minutes")));
      while (Instant.now().isBefore(end)) {
        run.round(1, fault -> !List.of(Fault.KILL, Fault.UPDATE).contains(fault.kind()));
        Thread.sleep(PAUSE.toMillis());
        for (Role role : Role.STANDING) {
          Usage usage = run.fleet.ask(role, FaultSubject.USAGE, Usage.class);
          samples.computeIfAbsent(role, _ -> new ArrayList<>()).add(usage);
          System.out.println(role + " " + usage);
        }
      }
      run.finish();
    }
    SoftAssertions.assertSoftly(softly ->
        samples.forEach((role, all) -> {
          flat(softly, role + " threads", all, Usage::threads, 2);
          flat(softly, role + " descriptors", all, Usage::descriptors, 2);
          flat(softly, role + " heap KiB", all, Usage::heapKib, 512);
          flat(softly, role + " direct KiB", all, Usage::directKib, 512);
        }));
  }

  /** Compares the medians of the second and the last fifth. The first is for warming up. */
  private static void flat(
      SoftAssertions softly,
      String what,
      List<Usage> all,
      ToLongFunction<Usage> measure,
      int slack) {
    long[] medians = new long[5];
    for (int i = 0; i < 5; i++) {
      List<Usage> fifth = all.subList(all.size() * i / 5, all.size() * (i + 1) / 5);
      medians[i] = fifth.stream().mapToLong(measure).sorted().toArray()[fifth.size() / 2];
    }
    System.out.println(what + " by fifths: " + Arrays.toString(medians));
    softly.assertThat(medians[4]).as(what).isLessThanOrEqualTo(medians[1] + slack);
  }
}
