package io.davit.dra.internal.claim;

import io.davit.dra.AllocatedDevice;
import io.davit.skeleton.CdiEdits;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** What a driver's prepare returned. */
public record ClaimSetup(
    Map<AllocatedDevice, ForDevice> devices, CdiEdits commonEdits, boolean metadataFiles) {
  public record ForDevice(CdiEdits edits, List<String> cdiDevices, @Nullable DeviceReport report) {}

  public ForDevice of(AllocatedDevice device) {
    return devices.getOrDefault(device, new ForDevice(CdiEdits.none(), List.of(), null));
  }

  Map<AllocatedDevice, DeviceReport> reports() {
    Map<AllocatedDevice, DeviceReport> reports = new HashMap<>();
    devices.forEach((device, setup) -> {
      if (setup.report != null) {
        reports.put(device, setup.report);
      }
    });
    return reports;
  }
}
