package io.davit.e2e.bench.subject;

import static com.google.common.base.Preconditions.checkState;

import io.davit.spd.SpdFetcher;
import io.davit.spd.SpdLookup;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.IntStream;

/**
 * Loads service profiles and times cached lookups. Arguments: STATE_DIR NODE COUNT [TTL_MILLIS];
 * given a TTL, it prints {@code changed MOMENT HASH} from a listener.
 *
 * <p>The command {@code time THREADS MILLISECONDS} prints, for each slice of that time, the
 * nanoseconds that passed per lookup made by all threads together.
 */
public final class BenchProfiles {
  public static final String NAMESPACE = "bench";

  private static final Duration SLICE = Duration.ofMillis(25);
  private static final int BATCH = 256;
  // A prime, so that even a short slice visits all parts of the CNC's list.
  private static final int STRIDE = 7919;

  private final SpdFetcher fetcher;
  private final String[] names;

  BenchProfiles(SpdFetcher fetcher, int count) {
    this.fetcher = fetcher;
    names = IntStream.range(0, count).mapToObj(BenchProfiles::name).toArray(String[]::new);
  }

  public static String name(int number) {
    return String.format(Locale.ROOT, "profile-%05d", number);
  }

  public static void main(String[] args) throws Exception {
    // The default rate would spread the loading of 10,000 profiles over 100 s.
    SpdFetcher.Builder builder =
        SpdFetcher.builder().stateDir(Path.of(args[0])).nodeName(args[1]).requestsPerSecond(10_000);
    if (args.length > 3) {
      builder
          .cacheTtl(Duration.ofMillis(Long.parseLong(args[3])))
          .listener((namespace, name, profile) ->
              Lines.say("changed", Lines.now(), profile.orElseThrow().hash()));
    }
    ExecutorService threads = Executors.newCachedThreadPool();
    try (SpdFetcher fetcher = builder.build()) {
      fetcher.start();
      BenchProfiles profiles = new BenchProfiles(fetcher, Integer.parseInt(args[2]));
      profiles.load();
      Lines.obey(words -> {
        List<Object> line = new ArrayList<>(List.of("samples"));
        for (long i = Long.parseLong(words[2]) / SLICE.toMillis(); i > 0; i--) {
          line.add(profiles.timeSlice(threads, Integer.parseInt(words[1])));
        }
        Lines.say(line.toArray());
      });
    } finally {
      threads.shutdown();
    }
  }

  void load() throws InterruptedException {
    while (fetcher.cnc().isEmpty()) {
      Thread.sleep(100);
    }
    for (String name : names) {
      // A cold process on a busy machine can miss the lookup's own deadline.
      while (fetcher.lookup(NAMESPACE, name).status() == SpdLookup.Status.UNAVAILABLE) {
        Thread.sleep(100);
      }
      checkState(fetcher.lookup(NAMESPACE, name).profile().isPresent(), "no profile %s", name);
    }
    Lines.say("loaded");
  }

  private double timeSlice(ExecutorService pool, int threads)
      throws InterruptedException, ExecutionException {
    long start = System.nanoTime();
    List<Callable<Long>> work = new ArrayList<>();
    for (int thread = 0; thread < threads; thread++) {
      int first = thread % names.length;
      work.add(() -> lookUpUntil(start + SLICE.toNanos(), first));
    }
    long lookups = 0;
    for (Future<Long> made : pool.invokeAll(work)) {
      lookups += made.get();
    }
    return (double) (System.nanoTime() - start) / Math.max(1, lookups);
  }

  private long lookUpUntil(long end, int first) {
    int step = STRIDE % names.length;
    int next = first;
    long made = 0;
    for (; System.nanoTime() < end; made += BATCH) {
      for (int i = 0; i < BATCH; i++) {
        if (fetcher.lookup(NAMESPACE, names[next]).profile().isEmpty()) {
          throw new IllegalStateException("no profile " + names[next]);
        }
        next += step;
        if (next >= names.length) {
          next -= names.length;
        }
      }
    }
    return made;
  }
}
