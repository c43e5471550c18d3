package io.davit.dra.internal.claim;

import static com.google.common.base.Preconditions.checkArgument;

import com.google.common.collect.LinkedHashMultimap;
import com.google.common.collect.SetMultimap;
import io.davit.dra.AllocatedDevice;
import io.davit.dra.internal.device.DeviceList;
import io.davit.skeleton.CdiDirectory;
import io.davit.skeleton.CdiEdits;
import io.davit.skeleton.CdiSpec;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The CDI file of each claim of one driver, and its metadata files. */
public final class ClaimFiles {
  private final CdiDirectory directory;
  private final String kind;
  private final MetadataFiles metadata;

  /** The container runtime knows {@code dir} as {@code dirOnNode}. */
  public ClaimFiles(Path dir, Path dirOnNode, String driver, String node) {
    directory = CdiDirectory.of(dir);
    // A driver's name may start with a digit, and a CDI vendor's may not.
    kind = "k8s." + driver + "/claim";
    metadata = new MetadataFiles(dir, dirOnNode, driver, node);
  }

  /** Writes the files, if any are needed. */
  ClaimRecord.Answer write(ClaimObject claim, ClaimSetup setup, DeviceList list)
      throws IOException {
    List<AllocatedDevice> devices = claim.devices();
    for (AllocatedDevice device : setup.devices().keySet()) {
      checkArgument(
          devices.contains(device),
          "prepare returned edits for device %s, which is not one of the claim's",
          device.name());
    }
    // Runtimes cache by name, so the UID is in each.
    String uid = claim.id().uid();
    Map<String, CdiEdits> defined = new LinkedHashMap<>();
    List<String> common = define(defined, "common-" + uid, setup.commonEdits());
    Map<String, List<AllocatedDevice>> requests = Allocations.byRequest(devices);
    Map<String, List<String>> ofRequest = new HashMap<>();
    for (var request : requests.entrySet()) {
      checkPaths(request.getValue(), setup);
      CdiEdits edits =
          setup.metadataFiles()
              ? metadata.write(claim, request.getKey(), request.getValue(), setup, list)
              : CdiEdits.none();
      edits = withJoinedEnv(edits, request.getValue(), setup);
      ofRequest.put(request.getKey(), define(defined, "r" + ofRequest.size() + "-" + uid, edits));
    }
    List<List<String>> cdiDevices = new ArrayList<>();
    for (AllocatedDevice device : devices) {
      List<String> names = new ArrayList<>(setup.of(device).cdiDevices());
      names.addAll(common);
      // One device can serve several requests.
      String name = "d" + cdiDevices.size() + "-" + device.name() + "-" + uid;
      names.addAll(define(defined, name, setup.of(device).edits()));
      // The runtime applies them in order, so a request's own come after all its devices'.
      String request = Allocations.mainRequest(device.request());
      List<AllocatedDevice> siblings = requests.getOrDefault(request, List.of());
      if (device.equals(siblings.getLast())) {
        names.addAll(ofRequest.getOrDefault(request, List.of()));
      }
      cdiDevices.add(names);
    }
    List<String> wholeClaim =
        requests.size() == 1
            ? List.of()
            : define(defined, "all-" + uid, withJoinedEnv(CdiEdits.none(), devices, setup));
    if (defined.isEmpty()) {
      remove(uid);
    } else {
      CdiSpec.Builder spec = CdiSpec.builder(kind);
      defined.forEach(spec::device);
      directory.write(spec.build(), uid);
    }
    return new ClaimRecord.Answer(true, !defined.isEmpty(), cdiDevices, wholeClaim);
  }

  /** Adds each variable on which the devices differ. Otherwise the last value would win. */
  private static CdiEdits withJoinedEnv(
      CdiEdits base, List<AllocatedDevice> devices, ClaimSetup setup) {
    SetMultimap<String, String> values = LinkedHashMultimap.create();
    devices.forEach(device -> setup.of(device).edits().env().forEach(values::put));
    CdiEdits edits = base;
    for (String name : values.keySet()) {
      if (values.get(name).size() > 1) {
        edits = edits.withEnv(name, String.join(",", values.get(name)));
      }
    }
    return edits;
  }

  private static void checkPaths(List<AllocatedDevice> ofOneRequest, ClaimSetup setup) {
    Map<String, String> sources = new HashMap<>();
    for (AllocatedDevice device : ofOneRequest) {
      setup
          .of(device)
          .edits()
          .paths()
          .forEach((path, source) ->
              checkArgument(
                  sources.computeIfAbsent(path, _ -> source).equals(source),
                  "two devices claim the container path %s: one for %s, one for %s",
                  path,
                  sources.get(path),
                  source));
    }
  }

  private List<String> define(Map<String, CdiEdits> defined, String name, CdiEdits edits) {
    if (edits.isEmpty()) {
      return List.of();
    }
    defined.put(name, edits);
    return List.of(kind + "=" + name);
  }

  MetadataFiles metadata() {
    return metadata;
  }

  boolean exists(String uid) {
    return Files.exists(directory.file(kind, uid));
  }

  void remove(String uid) throws IOException {
    directory.remove(kind, uid);
    metadata.remove(uid);
  }
}
