package io.davit.dra.internal.claim;

import static io.davit.dra.internal.claim.ClaimObject.text;

import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import io.davit.core.internal.files.AtomicFiles;
import io.davit.core.internal.text.Names;
import io.davit.dra.AllocatedDevice;
import io.davit.dra.internal.device.DeviceList;
import io.davit.skeleton.CdiEdits;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import tools.jackson.databind.DeserializationFeature;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/**
 * The files that tell a container about its devices, one for each request, in Kubernetes' format.
 * They lie beside the CDI files that mount them, and so last as long.
 */
record MetadataFiles(Path dir, Path dirOnNode, String driver, String node) {
  private static final Path IN_CONTAINER = Path.of("/var/run/kubernetes.io/dra-device-attributes");

  /** A file holds the object in each version, and a reader takes the first that it knows. */
  private static final List<String> VERSIONS = List.of("v1beta1", "v1alpha1");

  /** Writes a request's file, and returns what mounts it. */
  CdiEdits write(
      ClaimObject claim,
      String request,
      List<AllocatedDevice> devices,
      ClaimSetup setup,
      DeviceList list)
      throws IOException {
    ClaimId id = claim.id();
    ObjectNode json = JsonMapper.shared().createObjectNode();
    json.put("apiVersion", "").put("kind", "DeviceMetadata");
    ObjectNode meta = json.putObject("metadata").put("name", id.name());
    meta.put("namespace", id.namespace()).put("uid", id.uid()).put("generation", 1);
    Path target = IN_CONTAINER.resolve("resourceclaims").resolve(id.name());
    if (!claim.podClaimName().isEmpty()) {
      // Whoever may create a claim may write this annotation.
      String name = Names.checkDnsLabel("the pod's name for the claim", claim.podClaimName());
      target = IN_CONTAINER.resolve("resourceclaimtemplates").resolve(name);
      json.put("podClaimName", name);
    }
    ObjectNode entry =
        json.putArray("requests").addObject().put("name", devices.getFirst().request());
    for (AllocatedDevice device : devices) {
      ObjectNode item = entry.withArrayProperty("devices").addObject().put("driver", driver);
      item.put("pool", DeviceList.poolName(node, device.pool())).put("name", device.name());
      item.set("attributes", list.find(Allocations.key(device)).orElseThrow().attributesJson());
      DeviceReport report = setup.of(device).report();
      if (report != null) {
        apply(report, item);
      }
    }
    save(file(dir, id.uid(), request), json);
    return CdiEdits.none()
        .withMount(
            file(dirOnNode, id.uid(), request),
            target.resolve(request).resolve(driver + "-metadata.json"));
  }

  /** Changes what a file says of the device, if its request has one. */
  void update(String uid, AllocatedDevice device, DeviceReport report) throws IOException {
    Path file = file(dir, uid, Allocations.mainRequest(device.request()));
    if (Files.exists(file)) {
      ObjectNode json =
          JsonMapper.shared()
              .readerFor(ObjectNode.class)
              .without(DeserializationFeature.FAIL_ON_TRAILING_TOKENS)
              .readValue(Files.readAllBytes(file));
      for (JsonNode item : json.at("/requests/0/devices")) {
        if (text(item, "name").equals(device.name())
            && text(item, "pool").equals(DeviceList.poolName(node, device.pool()))) {
          apply(report, (ObjectNode) item);
        }
      }
      ObjectNode meta = json.withObjectProperty("metadata");
      meta.put("generation", meta.path("generation").asLong(0) + 1);
      save(file, json);
    }
  }

  void remove(String uid) throws IOException {
    if (Files.exists(folder(dir, uid))) {
      MoreFiles.deleteRecursively(folder(dir, uid), RecursiveDeleteOption.ALLOW_INSECURE);
    }
  }

  private static void apply(DeviceReport report, ObjectNode item) {
    item.remove("networkData");
    report.status().optional("networkData").ifPresent(data -> item.set("networkData", data));
    if (report.attributes() != null) {
      item.set("attributes", report.attributes());
    }
  }

  private static void save(Path file, ObjectNode json) throws IOException {
    StringBuilder text = new StringBuilder();
    for (String version : VERSIONS) {
      text.append(json.put("apiVersion", "metadata.resource.k8s.io/" + version)).append('\n');
    }
    byte[] bytes = text.toString().getBytes(StandardCharsets.UTF_8);
    if (Files.exists(file)) {
      // In place, since a container's mount would go on showing a file that has been replaced.
      try (RandomAccessFile open = new RandomAccessFile(file.toFile(), "rw")) {
        open.write(bytes);
        open.setLength(bytes.length);
      }
    } else {
      AtomicFiles.SYSTEM.createDirectories(file.resolveSibling(""), "rwx------");
      AtomicFiles.SYSTEM.write(file, bytes, "rw-r--r--");
    }
  }

  private Path file(Path root, String uid, String request) {
    return folder(root, uid).resolve(Names.checkDnsLabel("request name", request));
  }

  private Path folder(Path root, String uid) {
    return root.resolve("k8s." + driver + "-metadata_" + uid);
  }
}
