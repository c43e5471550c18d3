package io.davit.deviceplugin.internal.release;

import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.text.Errors;
import io.davit.node.internal.CgroupIndex;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;
import tools.jackson.core.ObjectReadContext;
import tools.jackson.core.json.JsonFactory;

/**
 * Tells whether a holding's pod still has a process. The kubelet stops listing a force-deleted pod,
 * and allocates its devices again, while its containers are still being stopped.
 *
 * <p>Cgroups are named after a pod's UID, which the listing lacks and the kubelet's checkpoint has.
 * That file is private to the kubelet, so a pod that is not found there counts as ended. Safe for
 * any thread; methods block.
 */
public final class HolderPods {
  private static final Logger log = LoggerFactory.getLogger(HolderPods.class);

  private final Path kubeletCheckpoint;
  private final String resourceName;
  private final CgroupIndex cgroups;
  private final FailureState blind;
  private final Map<Long, String> uidByToken = new ConcurrentHashMap<>();

  public HolderPods(Path kubeletCheckpoint, String resourceName, Path cgroupDir) {
    this.kubeletCheckpoint = kubeletCheckpoint;
    this.resourceName = resourceName;
    cgroups = new CgroupIndex(cgroupDir, "memory");
    blind = new FailureState(log, "looking for the pods of " + resourceName);
  }

  /** Takes all the holdings, of which the kubelet still lists some. */
  void update(List<Holding> holdings, Predicate<Holding> listed) {
    uidByToken.keySet().retainAll(holdings.stream().map(Holding::token).toList());
    if (uidByToken.size() < holdings.size()) {
      Map<String, String> uidByDevice = readCheckpoint();
      for (Holding holding : holdings) {
        uidByToken.computeIfAbsent(
            holding.token(), _ -> uidByDevice.get(holding.deviceIds().getFirst()));
      }
    }
    // A static pod that is made again has its old UID, and only once the old one has ended.
    List<String> current =
        holdings.stream().filter(listed).map(holding -> uidByToken.get(holding.token())).toList();
    holdings.stream()
        .filter(holding -> !listed.test(holding))
        .filter(holding -> current.contains(uidByToken.get(holding.token())))
        .forEach(holding -> uidByToken.remove(holding.token()));
  }

  boolean stillRuns(Holding holding) {
    String uid = uidByToken.get(holding.token());
    if (uid == null) {
      return false;
    }
    try {
      boolean runs = cgroups.hasProcesses(uid);
      blind.end();
      return runs;
    } catch (IOException e) {
      blind.fail("cannot wait for a force-deleted pod before a release: " + Errors.describe(e));
      return false;
    }
  }

  Optional<String> problem() {
    return blind.problem();
  }

  /** Reads the entries of pods, which come before the long lists of all devices. */
  private Map<String, String> readCheckpoint() {
    Map<String, String> uidByDevice = new HashMap<>();
    try (JsonParser in =
        new JsonFactory()
            .createParser(ObjectReadContext.empty(), Files.newInputStream(kubeletCheckpoint))) {
      while (in.nextToken() != null && !"PodDeviceEntries".equals(in.currentName())) {}
      if (in.nextToken() == JsonToken.START_ARRAY) {
        while (in.nextToken() == JsonToken.START_OBJECT) {
          readEntry(in, uidByDevice);
        }
      }
    } catch (IOException | JacksonException e) {
      log.debug("cannot read {}: {}", kubeletCheckpoint, Errors.describe(e));
    }
    return uidByDevice;
  }

  private void readEntry(JsonParser in, Map<String, String> uidByDevice) {
    Map<String, String> texts = new HashMap<>();
    List<String> ids = new ArrayList<>();
    for (String name = in.nextName(); name != null; name = in.nextName()) {
      if (in.nextToken() == JsonToken.START_OBJECT && name.equals("DeviceIDs")) {
        while (in.nextToken() != JsonToken.END_OBJECT) {
          if (in.currentToken() == JsonToken.VALUE_STRING) {
            ids.add(in.getString());
          }
        }
      } else {
        texts.put(name, in.getValueAsString(""));
        in.skipChildren();
      }
    }
    if (resourceName.equals(texts.get("ResourceName"))) {
      ids.forEach(id -> uidByDevice.put(id, texts.getOrDefault("PodUID", "")));
    }
  }
}
