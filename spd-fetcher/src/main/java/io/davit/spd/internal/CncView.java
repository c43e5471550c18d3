package io.davit.spd.internal;

import io.davit.kube.internal.KubeApi;
import io.davit.kube.internal.http.ApiException;
import io.davit.kube.internal.http.Resource;
import io.davit.kube.internal.watch.Watch;
import io.davit.spd.CustomNodeConfig;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import tools.jackson.databind.node.ObjectNode;

/** This node's CNC, and whether it can be believed. Any thread may ask. */
final class CncView {
  private static final Resource RESOURCE =
      new Resource("config.katalyst.kubewharf.io", "v1alpha1", "customnodeconfigs");

  private record Known(CustomNodeConfig cnc, Map<ProfileKey, String> hashes) {
    static Known of(CustomNodeConfig cnc) {
      Map<ProfileKey, String> hashes = new HashMap<>();
      for (CustomNodeConfig.Target target : cnc.serviceProfiles()) {
        hashes.putIfAbsent(
            new ProfileKey(target.namespace(), target.name()), target.hash().strip());
      }
      return new Known(cnc, hashes);
    }
  }

  private final String nodeName;
  private final Watch<Known> watch;

  CncView(
      KubeApi api,
      String nodeName,
      Function<ObjectNode, CustomNodeConfig> decoder,
      Runnable listener) {
    this.nodeName = nodeName;
    this.watch = api.watch(RESOURCE, Watch.named(nodeName), decoder.andThen(Known::of), listener);
  }

  /** Whether a failure means that the API server is out of reach, rather than that it said no. */
  static boolean isOutage(ApiException failure) {
    return failure.isTransient() || failure.code() == 401;
  }

  Optional<CustomNodeConfig> lastKnown() {
    return Optional.ofNullable(watch.items().get(nodeName)).map(Known::cnc);
  }

  boolean isReadable() {
    return watch.isFresh(nodeName);
  }

  /** The profile's current hash; empty if the CNC has no entry for it or cannot be read. */
  Optional<String> hash(ProfileKey key) {
    Known known = isReadable() ? watch.items().get(nodeName) : null;
    return Optional.ofNullable(known)
        .map(each -> each.hashes().get(key))
        .filter(hash -> !hash.isEmpty());
  }

  boolean isServerReachable() {
    return watch.isFresh() || watch.failure().filter(failure -> !isOutage(failure)).isPresent();
  }

  List<String> problems() {
    return watch.problems();
  }

  void close() {
    watch.close();
  }
}
