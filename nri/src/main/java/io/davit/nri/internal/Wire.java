package io.davit.nri.internal;

import com.google.common.base.CaseFormat;
import com.google.common.collect.BiMap;
import com.google.common.collect.HashBiMap;
import com.google.protobuf.ByteString;
import io.davit.nri.Adjustment;
import io.davit.nri.Resources;
import io.davit.proto.nri.ContainerUpdate;
import io.davit.proto.nri.CreateContainerResponse;
import io.davit.proto.nri.Event;
import io.davit.proto.nri.LinuxContainerUpdate;
import io.davit.proto.nri.UpdatesResponse;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/** NRI's names and messages, from and to Davit's own terms. */
final class Wire {
  static final String PLUGIN_SERVICE = "nri.pkg.api.v1alpha1.Plugin";
  static final String RUNTIME_SERVICE = "nri.pkg.api.v1alpha1.Runtime";

  private static final Pattern VERSION =
      Pattern.compile("v?(\\d{1,4})\\.(\\d{1,4})\\.(\\d{1,4}).*");
  private static final BiMap<Event, String> METHODS = HashBiMap.create();

  static {
    for (Event event : EnumSet.range(Event.RUN_POD_SANDBOX, Event.REMOVE_CONTAINER)) {
      METHODS.put(event, CaseFormat.UPPER_UNDERSCORE.to(CaseFormat.UPPER_CAMEL, event.name()));
    }
  }

  private Wire() {}

  static Event event(String method) {
    return METHODS.inverse().getOrDefault(method, Event.UNKNOWN);
  }

  static String method(Event event) {
    return METHODS.getOrDefault(event, "StateChange");
  }

  static int mask(Set<Event> events) {
    int mask = 0;
    for (Event event : events) {
      mask |= 1 << (event.getNumber() - 1);
    }
    return mask;
  }

  /** An error in answer to any other event would only keep it from the plugins that follow. */
  static boolean canRefuse(Event event) {
    return switch (event) {
      case RUN_POD_SANDBOX, CREATE_CONTAINER, START_CONTAINER, UPDATE_CONTAINER -> true;
      default -> false;
    };
  }

  /** Before NRI 0.12.1, UpdateContainers can deadlock the runtime against any event. */
  static boolean takesUpdates(String nriVersion) {
    Matcher version = VERSION.matcher(nriVersion);
    if (!version.matches()) {
      return false;
    }
    int[] parts =
        IntStream.rangeClosed(1, 3).map(part -> Integer.parseInt(version.group(part))).toArray();
    // A pre-release of 0.12.1 may be from before the fix.
    return Arrays.compare(parts, new int[] {0, 12, 1}) >= (nriVersion.contains("-") ? 1 : 0);
  }

  static List<ContainerUpdate> updates(Map<String, Resources> updates) {
    List<ContainerUpdate> list = new ArrayList<>(updates.size());
    updates.forEach((id, resources) ->
        list.add(
            ContainerUpdate.newBuilder()
                .setContainerId(id)
                .setLinux(LinuxContainerUpdate.newBuilder().setResources(resources.toProto()))
                .build()));
    return list;
  }

  /** Events with no result take the empty message, which no updates also are on the wire. */
  static ByteString answer(Event event, String containerId, Adjustment answer) {
    if (event != Event.CREATE_CONTAINER) {
      return UpdatesResponse.newBuilder()
          .addAllUpdate(updates(answer.updates()))
          .build()
          .toByteString();
    }
    // The runtime would fail a container that is updated in the answer that creates it.
    Map<String, Resources> others = new LinkedHashMap<>(answer.updates());
    Resources own = others.remove(containerId);
    return CreateContainerResponse.newBuilder()
        .setAdjust((own == null ? answer : answer.withResources(own)).toProto())
        .addAllUpdate(updates(others))
        .build()
        .toByteString();
  }
}
