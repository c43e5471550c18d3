package io.davit.examples;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import com.google.common.base.Splitter;
import io.davit.spd.ServiceProfileDescriptor;
import io.davit.spd.SpdFetcher;
import io.davit.spd.SpdLookup;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    description = "Look a service profile up 100 times a second; print its hash at each change.")
final class SpdCommand implements Callable<Integer> {
  @Mixin private CommonOptions common = new CommonOptions();

  @Parameters(paramLabel = "NAMESPACE/NAME", description = "The profile.")
  private String profile = "";

  @Option(
      names = "--ttl-seconds",
      paramLabel = "N",
      description = "The least time between two requests for it. Default: 15.")
  private int ttlSeconds = 15;

  private String printed = "";

  @Override
  public Integer call() throws InterruptedException {
    List<String> parts = Splitter.on('/').trimResults().splitToList(profile);
    if (parts.size() != 2) {
      throw new IllegalArgumentException("\"" + profile + "\" is not NAMESPACE/NAME");
    }
    if (ttlSeconds < 1) {
      throw new IllegalArgumentException("--ttl-seconds " + ttlSeconds + " must be at least 1");
    }
    SpdFetcher fetcher =
        common.applyTo(SpdFetcher.builder()).cacheTtl(Duration.ofSeconds(ttlSeconds)).build();
    // A name is checked even before the fetcher runs.
    SpdLookup trial = fetcher.lookup(parts.get(0), parts.get(1));
    if (trial.status() == SpdLookup.Status.INVALID_NAME) {
      throw new IllegalArgumentException(trial.problem().orElseThrow());
    }
    ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor();
    try {
      var _ =
          timer.scheduleWithFixedDelay(
              () -> show(fetcher.lookup(parts.get(0), parts.get(1))), 0, 10, MILLISECONDS);
      fetcher.runUntilShutdown();
    } finally {
      timer.shutdownNow();
    }
    return 0;
  }

  private void show(SpdLookup lookup) {
    // "Could not ask" is not "not found". The fetcher logs why.
    if (lookup.status() != SpdLookup.Status.UNAVAILABLE) {
      String line = lookup.profile().map(ServiceProfileDescriptor::hash).orElse("not found");
      if (!line.equals(printed)) {
        printed = line;
        System.out.println(Logging.oneLine(line));
      }
    }
  }
}
