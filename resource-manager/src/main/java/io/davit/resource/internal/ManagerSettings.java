package io.davit.resource.internal;

import io.davit.resource.AllocationApplier;
import io.davit.resource.ResourceManager;
import io.davit.resource.TopologyPolicy;
import io.davit.skeleton.CpuSet;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** What a {@link ResourceManager.Builder} was told. */
public record ManagerSettings(
    TopologyPolicy policy,
    Set<String> alignedResources,
    Map<String, String> aliases,
    Optional<CpuSet> numaNodes,
    AllocationApplier applier,
    Path containerLogDir,
    Optional<Path> legacySocket,
    Duration reconcileInterval,
    Duration callTimeout,
    Duration gracePeriod) {}
