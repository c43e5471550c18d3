package io.davit.node;

import java.nio.file.Path;
import java.util.Optional;
import java.util.OptionalInt;

/**
 * A character or block device that sysfs knows.
 *
 * @param path its own, such as {@code /dev/snd/controlC1}, and not that of a link to it
 * @param hardware the directory in sysfs of what it is part of, which the nodes of one sound or
 *     graphics card share; absent for a virtual device
 */
public record DeviceNode(Path path, Optional<Path> hardware, OptionalInt numaNode) {}
