package io.davit.eviction.internal;

import io.davit.eviction.PodKiller;
import io.davit.eviction.TokenCheck;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What the manager's builder was told. */
public record EvictionSettings(
    Duration roundInterval,
    Duration callTimeout,
    Duration conditionPeriod,
    int burst,
    boolean dryRun,
    Set<String> skippedLabels,
    Set<String> skippedAnnotations,
    PodKiller killer,
    @Nullable TokenCheck tokenCheck,
    boolean strictAuthentication,
    Path noticeDir) {}
