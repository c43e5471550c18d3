package io.davit.resource.internal;

import io.davit.resource.TopologyPolicy;
import io.davit.resource.internal.enforce.Enforcement;
import io.davit.skeleton.CpuSet;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** What the manager's builder was told. */
public record ManagerSettings(
    TopologyPolicy policy,
    Set<String> alignedResources,
    Map<String, String> aliases,
    Optional<CpuSet> numaNodes,
    Enforcement.Settings enforcement,
    Optional<Path> legacySocket,
    Duration reconcileInterval,
    Duration callTimeout,
    Duration gracePeriod) {}
