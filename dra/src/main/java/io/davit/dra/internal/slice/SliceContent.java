package io.davit.dra.internal.slice;

import io.davit.dra.internal.device.DeviceSpec;
import io.davit.dra.internal.device.DeviceSpec.Counters;
import java.util.List;
import java.util.Set;

/**
 * What one slice should hold: devices or counter sets, never both. It becomes JSON only while it is
 * hashed or sent.
 *
 * @param missing the features to leave out
 * @param stale whether every device counts as unhealthy
 */
record SliceContent(
    String name,
    String pool,
    List<DeviceSpec> devices,
    List<Counters> counterSets,
    Set<Feature> missing,
    boolean stale) {}
