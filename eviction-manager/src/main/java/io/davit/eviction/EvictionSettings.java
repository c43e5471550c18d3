package io.davit.eviction;

import java.nio.file.Path;
import java.time.Duration;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What {@link EvictionManager.Builder} was told. */
record EvictionSettings(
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
