package io.davit.testkit;

import static io.davit.testkit.KubeletException.calling;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.davit.proto.dra.Claim;
import io.davit.proto.dra.Device;
import io.davit.proto.dra.NodePrepareResourceResponse;
import io.davit.proto.dra.NodePrepareResourcesRequest;
import io.davit.proto.dra.NodeUnprepareResourceResponse;
import io.davit.proto.dra.NodeUnprepareResourcesRequest;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArraySet;
import java.util.function.Function;
import java.util.stream.Stream;

/** Which pod uses which claim. That outlasts a restart; which claims are prepared does not. */
final class DraClaims {
  record DriverClaim(String driver, Claim claim) {}

  private record Use(String pod, DriverClaim claim) {}

  private final Set<Use> uses = new CopyOnWriteArraySet<>();
  private final Map<DriverClaim, List<Device>> devices = new ConcurrentHashMap<>();
  private final Set<DriverClaim> prepared = ConcurrentHashMap.newKeySet();

  Map<String, List<Device>> prepare(
      DraManager manager, String pod, String driver, List<Claim> claims) {
    var plugin = manager.plugin(driver).withDeadlineAfter(45, SECONDS);
    // On record before the call, so a claim that was never prepared is still unprepared.
    claims.forEach(claim -> uses.add(new Use(pod, new DriverClaim(driver, claim))));
    List<Claim> missing =
        claims.stream().filter(c -> !prepared.contains(new DriverClaim(driver, c))).toList();
    if (!missing.isEmpty()) {
      var request = NodePrepareResourcesRequest.newBuilder().addAllClaims(missing).build();
      var results =
          calling("NodePrepareResources: ", () -> plugin.nodePrepareResources(request))
              .getClaimsMap();
      check("NodePrepareResources", missing, results, NodePrepareResourceResponse::getError);
      for (Claim claim : missing) {
        DriverClaim key = new DriverClaim(driver, claim);
        var none = NodePrepareResourceResponse.getDefaultInstance();
        devices.put(key, results.getOrDefault(claim.getUid(), none).getDevicesList());
        prepared.add(key);
      }
    }
    Map<String, List<Device>> byUid = new LinkedHashMap<>();
    claims.forEach(claim -> byUid.put(claim.getUid(), devices(new DriverClaim(driver, claim))));
    return byUid;
  }

  /** Unprepares the claims whose last pod this is. After a failure the pod keeps all of them. */
  synchronized void unprepare(DraManager manager, String pod) {
    List<DriverClaim> last =
        of(pod).stream()
            .filter(claim -> uses.stream().filter(use -> use.claim().equals(claim)).count() == 1)
            .toList();
    for (String driver : last.stream().map(DriverClaim::driver).distinct().toList()) {
      List<Claim> claims =
          last.stream().filter(c -> c.driver().equals(driver)).map(DriverClaim::claim).toList();
      var plugin = manager.plugin(driver).withDeadlineAfter(45, SECONDS);
      var request = NodeUnprepareResourcesRequest.newBuilder().addAllClaims(claims).build();
      var results =
          calling("NodeUnprepareResources: ", () -> plugin.nodeUnprepareResources(request))
              .getClaimsMap();
      check("NodeUnprepareResources", claims, results, NodeUnprepareResourceResponse::getError);
    }
    uses.removeIf(use -> use.pod().equals(pod));
    last.forEach(prepared::remove);
    last.forEach(devices::remove);
  }

  private static <R> void check(
      String rpc, List<Claim> claims, Map<String, R> results, Function<R, String> errorOf) {
    results.forEach((uid, result) -> {
      Claim claim =
          claims.stream()
              .filter(sent -> sent.getUid().equals(uid))
              .findAny()
              .orElseThrow(() ->
                  new KubeletException(rpc + " returned result for unknown claim UID " + uid));
      String error = errorOf.apply(result);
      if (!error.isEmpty()) {
        throw new KubeletException(
            rpc + " failed for ResourceClaim " + claim.getName() + ": " + error);
      }
    });
    if (results.size() < claims.size()) {
      throw new KubeletException(
          rpc + " skipped " + (claims.size() - results.size()) + " ResourceClaims");
    }
  }

  void forgetPrepared() {
    prepared.clear();
  }

  List<DriverClaim> of(String pod) {
    return uses.stream().filter(use -> use.pod().equals(pod)).map(Use::claim).toList();
  }

  List<Device> devices(DriverClaim claim) {
    return devices.getOrDefault(claim, List.of());
  }

  Stream<String> pods() {
    return uses.stream().map(Use::pod);
  }
}
