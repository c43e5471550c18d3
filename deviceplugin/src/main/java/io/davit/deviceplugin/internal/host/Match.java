package io.davit.deviceplugin.internal.host;

import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;

/**
 * One node or file that a member has found.
 *
 * @param name what it is called in IDs
 * @param hostPath its most stable path; the runtime follows a link at each start of a container
 * @param paths all by which the member found it
 * @param hardware its device in sysfs
 */
record Match(
    String name, Path hostPath, List<Path> paths, Optional<Path> hardware, OptionalInt numaNode) {}
