package io.davit.dra;

import static com.google.common.base.Preconditions.checkArgument;

import io.davit.skeleton.CdiDirectory;
import io.davit.skeleton.CdiEdits;
import io.davit.skeleton.CdiSpec;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;

/** The CDI file of each claim of one driver. */
final class ClaimFiles {
  private final CdiDirectory directory;
  private final String kind;

  ClaimFiles(CdiDirectory directory, String driver) {
    this.directory = directory;
    // A driver's name may start with a digit, and a CDI vendor's may not.
    kind = "k8s." + driver + "/claim";
  }

  /** Writes the file, if there are edits, and returns the claim's finished record. */
  ClaimRecord write(DraClaim claim, Preparation preparation) throws IOException {
    for (AllocatedDevice device : preparation.devices()) {
      checkArgument(
          claim.devices().contains(device),
          "prepare returned edits for device %s, which is not one of the claim's",
          device.name());
    }
    CdiSpec.Builder spec = CdiSpec.builder(kind);
    List<String> common = define(spec, "common-" + claim.uid(), preparation.commonEdits());
    boolean hasFile = !common.isEmpty();
    List<ClaimRecord.Entry> entries = new ArrayList<>();
    for (AllocatedDevice device : claim.devices()) {
      // Runtimes cache by name, so the UID is in it. One device can serve several requests.
      String name = "d" + entries.size() + "-" + device.name() + "-" + claim.uid();
      List<String> own = define(spec, name, preparation.edits(device));
      hasFile |= !own.isEmpty();
      List<String> names = new ArrayList<>(preparation.cdiDevices(device));
      names.addAll(common);
      names.addAll(own);
      entries.add(ClaimRecord.Entry.of(device, names));
    }
    if (hasFile) {
      directory.write(spec.build(), claim.uid());
    } else {
      remove(claim.uid());
    }
    return ClaimRecord.begun(claim).finished(entries, hasFile);
  }

  boolean exists(String uid) {
    return Files.exists(directory.file(kind, uid));
  }

  void remove(String uid) throws IOException {
    directory.remove(kind, uid);
  }

  private List<String> define(CdiSpec.Builder spec, String name, CdiEdits edits) {
    if (edits.isEmpty()) {
      return List.of();
    }
    spec.device(name, edits);
    return List.of(kind + "=" + name);
  }
}
