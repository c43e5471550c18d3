package io.davit.deviceplugin.internal;

import com.google.protobuf.ByteString;
import io.davit.deviceplugin.Allocation;
import io.davit.deviceplugin.Device;
import io.davit.skeleton.internal.PluginTimings;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.function.Function;
import java.util.function.Predicate;

/**
 * What a manager gives each {@link DeviceService}: its settings, and two functions that the public
 * types keep out of their API.
 *
 * @param kubeletDir the directory with the kubelet's socket and checkpoint
 * @param encoder gives the serialized {@code ContainerAllocateResponse}
 * @param needsPreference whether the kubelet should ask which of these devices to choose
 */
public record DeviceSettings(
    PluginTimings timings,
    Duration staleTimeout,
    Path kubeletDir,
    Path podResourcesSocket,
    Path cgroupDir,
    Function<Allocation, ByteString> encoder,
    Predicate<List<Device>> needsPreference) {}
