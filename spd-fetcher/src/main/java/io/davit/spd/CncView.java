package io.davit.spd;

import io.davit.kube.internal.KubeApi;
import io.davit.kube.internal.http.ApiException;
import io.davit.kube.internal.http.Resource;
import io.davit.kube.internal.watch.Watch;
import java.util.List;
import java.util.Optional;

/** This node's CNC, and whether it can be believed. Any thread may ask. */
final class CncView {
  private static final Resource RESOURCE =
      new Resource("config.katalyst.kubewharf.io", "v1alpha1", "customnodeconfigs");

  private final String nodeName;
  private final Watch<CustomNodeConfig> watch;

  CncView(KubeApi api, String nodeName, Runnable listener) {
    this.nodeName = nodeName;
    this.watch = api.watch(RESOURCE, Watch.named(nodeName), CustomNodeConfig::new, listener);
  }

  /** Whether a failure means that the API server is out of reach, rather than that it said no. */
  static boolean isOutage(ApiException failure) {
    return failure.isTransient() || failure.code() == 401;
  }

  Optional<CustomNodeConfig> lastKnown() {
    return Optional.ofNullable(watch.items().get(nodeName));
  }

  boolean isReadable() {
    return watch.isFresh(nodeName);
  }

  /** The profile's current hash; empty if the CNC has no entry for it or cannot be read. */
  Optional<String> hash(ProfileKey key) {
    return isReadable() ? lastKnown().flatMap(cnc -> cnc.hash(key)) : Optional.empty();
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
