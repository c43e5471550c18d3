package io.davit.deviceplugin.internal.host;

import static com.google.common.base.Preconditions.checkState;

import io.davit.deviceplugin.Device;
import io.davit.deviceplugin.internal.DeviceList;
import io.davit.node.Machine;
import java.io.IOException;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Turns a description into the devices that the machine has now. Not thread-safe. */
public final class HostScanner {
  private static final Logger log = LoggerFactory.getLogger(HostScanner.class);

  private record Offer(Device device, int shares) {}

  private final String resourceName;
  private final List<Group> groups;
  private final List<Member> members;
  private final Finder finder;
  private @Nullable List<Offer> offers;
  private List<Device> devices = List.of();

  public HostScanner(String resourceName, List<Group> groups, Machine machine) {
    this.resourceName = resourceName;
    this.groups = groups;
    members = groups.stream().flatMap(group -> group.members().stream()).toList();
    finder = new Finder(machine, members);
  }

  /** The directories in which a change could alter the latest result. */
  public Set<Path> watched() {
    return finder.watched();
  }

  public List<Device> scan() throws IOException {
    Map<Member, List<Match>> found = finder.find();
    Map<String, Offer> byId = new LinkedHashMap<>();
    for (Group group : groups) {
      for (Map<Member, List<Match>> parts : group.pair(one -> found.getOrDefault(one, List.of()))) {
        // What two groups both find is one device.
        String id = Device.idFor(group.nameOf(parts));
        Offer before = byId.getOrDefault(id, new Offer(Device.of(id), 0));
        byId.put(
            id, new Offer(with(before.device(), parts), Math.max(before.shares(), group.shares())));
      }
    }
    List<Offer> now = List.copyOf(byId.values());
    if (!now.equals(offers)) {
      log.info("{}: {} devices match {}", resourceName, now.size(), members);
      // Checked first, since shares take memory and a list that is too long is refused anyway.
      long total = now.stream().mapToLong(Offer::shares).sum();
      checkState(
          total <= DeviceList.MAX_DEVICES,
          "%s devices have %s shares in all, and the kubelet takes fewer than %s",
          now.size(),
          total,
          DeviceList.MAX_DEVICES);
      devices = now.stream().flatMap(one -> one.device().shares(one.shares()).stream()).toList();
      offers = now;
    }
    return devices;
  }

  private static Device with(Device before, Map<Member, List<Match>> parts) {
    Device device = before;
    IntStream.Builder numaNodes = IntStream.builder();
    before.numaNodes().forEach(numaNodes::add);
    for (Map.Entry<Member, List<Match>> part : parts.entrySet()) {
      for (Match match : part.getValue()) {
        device = device.withAllocation(part.getKey().grant(device.allocation(), match));
        match.numaNode().ifPresent(numaNodes);
      }
    }
    return device.withNumaNodes(numaNodes.build().toArray());
  }
}
