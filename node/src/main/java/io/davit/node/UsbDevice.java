package io.davit.node;

import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;

/**
 * A USB device, or hub. IDs are lower-case hexadecimal, as {@code lsusb} prints them.
 *
 * @param port where it is plugged in, such as {@code 1-2.3}; it outlasts plugging it in again
 * @param drivers of its interfaces, such as {@code ftdi_sio}
 * @param numaNode that of its controller, as is {@code pcieRoot}
 * @param busNode its raw node, such as {@code /dev/bus/usb/001/004}, which changes at each plugging
 * @param deviceNodes those that its drivers made, such as {@code /dev/ttyUSB0}
 */
public record UsbDevice(
    String port,
    String vendor,
    String product,
    Optional<String> serial,
    List<String> drivers,
    OptionalInt numaNode,
    Optional<String> pcieRoot,
    Path busNode,
    List<Path> deviceNodes) {}
