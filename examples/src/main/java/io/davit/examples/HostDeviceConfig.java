package io.davit.examples;

import static com.google.common.base.Preconditions.checkArgument;

import io.davit.deviceplugin.DevicePluginManager;
import io.davit.deviceplugin.HostDevices;
import io.davit.deviceplugin.HostPath;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A configuration file of generic-device-plugin, with that program's defaults. */
final class HostDeviceConfig {
  private static final Logger log = LoggerFactory.getLogger(HostDeviceConfig.class);

  private final HostDeviceYaml root;

  /** A mistake is an {@link IllegalArgumentException} with the file and the line. */
  HostDeviceConfig(Path file) {
    root = HostDeviceYaml.read(file);
  }

  Optional<Path> pluginDir() {
    return root.text("plugin-directory").map(Path::of);
  }

  void addResources(DevicePluginManager.Builder manager, @Nullable String givenDomain) {
    List<HostDeviceYaml> devices = new ArrayList<>();
    if (root.has("groups")) {
      devices.add(root); // the text of one --device option
    } else {
      root.allow("devices", "device", "domain", "plugin-directory", "listen", "log-level");
      devices.addAll(root.list("devices"));
      devices.addAll(root.list("device"));
    }
    root.check(!devices.isEmpty(), "there are no devices");
    root.text("listen")
        .ifPresent(_ -> log.warn("ignoring listen; use --http-port and --http-address"));
    root.text("log-level").ifPresent(_ -> log.info("ignoring log-level"));
    String domain = givenDomain != null ? givenDomain : root.text("domain").orElse("devic.es");
    for (HostDeviceYaml device : devices) {
      device.allow("name", "groups", "count");
      HostDevices.Builder resource = HostDevices.builder(domain + "/" + device.required("name"));
      List<HostDeviceYaml> groups = device.list("groups");
      device.check(!groups.isEmpty(), "the device has no groups");
      for (HostDeviceYaml group : groups) {
        HostPath[] members = members(group);
        int shares = group.count("count", device.count("count", 1));
        group.blame(() -> resource.group(shares, members));
      }
      device.blame(() -> manager.add(resource.build()));
    }
  }

  private static HostPath[] members(HostDeviceYaml group) {
    group.allow("paths", "usb", "count");
    List<HostDeviceYaml> paths = group.list("paths");
    List<HostDeviceYaml> usb = group.list("usb");
    group.check(paths.isEmpty() != usb.isEmpty(), "a group needs either paths or usb");
    return usb.isEmpty()
        ? paths.stream().map(one -> one.blame(() -> path(one))).toArray(HostPath[]::new)
        : usb.stream().map(one -> one.blame(() -> usb(one))).toArray(HostPath[]::new);
  }

  private static HostPath path(HostDeviceYaml entry) {
    entry.allow("path", "mountPath", "permissions", "readOnly", "type", "limit", "optional");
    String glob = entry.required("path");
    String type = entry.text("type").orElse("Device");
    boolean readOnly = entry.flag("readOnly");
    HostPath path;
    if (type.equalsIgnoreCase("Mount")) {
      path = readOnly ? HostPath.mount(glob) : HostPath.mount(glob).writable();
    } else {
      checkArgument(type.equalsIgnoreCase("Device"), "type \"%s\" must be Device or Mount", type);
      path = HostPath.node(glob).permissions(entry.text("permissions").orElse("mrw"));
    }
    String inside = entry.text("mountPath").orElse("");
    if (!inside.isEmpty()) {
      path = inside.endsWith("/") ? path.in(Path.of(inside)) : path.at(Path.of(inside));
    }
    path = path.usedUpTo(entry.count("limit", 1));
    return entry.flag("optional") ? path.optional() : path;
  }

  /** There, all that any entry of a group matches is one device. */
  private static HostPath usb(HostDeviceYaml entry) {
    entry.allow("vendor", "product", "serial");
    return HostPath.usb(
            entry.required("vendor"), entry.required("product"), entry.text("serial").orElse(""))
        .optional()
        .all();
  }
}
