package io.davit.node;

import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;

/**
 * A PCI function. IDs are lower-case hexadecimal without a prefix, as {@code lspci -n} prints them.
 *
 * @param address such as {@code 0000:3b:00.0}
 * @param vendor such as {@code 10de}
 * @param deviceClass six digits, such as {@code 030200}
 * @param serial where the device has one and the kernel shows it
 * @param pcieRoot the root complex, such as {@code pci0000:3a}
 * @param deviceNodes those that its driver made, such as {@code /dev/dri/renderD128}; for a device
 *     bound to VFIO, also its group's
 */
public record PciDevice(
    String address,
    String vendor,
    String device,
    String deviceClass,
    Optional<String> serial,
    Optional<String> driver,
    OptionalInt numaNode,
    Optional<String> pcieRoot,
    List<Path> deviceNodes) {}
