package io.davit.dra.internal.claim;

import io.davit.core.ComponentHealth;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.text.Errors;
import io.davit.kube.internal.KubeApi;
import io.davit.kube.internal.http.ApiException;
import io.davit.kube.internal.http.Resource;
import io.davit.kube.internal.watch.Watch;
import java.io.IOException;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.function.Consumer;
import org.slf4j.LoggerFactory;
import tools.jackson.databind.node.ObjectNode;

/** Reads claims and writes their status, and tells "gone" from "could not ask". */
public final class ClaimSource {
  private static final Resource CLAIMS = new Resource("resource.k8s.io", "v1", "resourceclaims");
  private static final int MAX_STATUS_ATTEMPTS = 8;

  /** The API server says that the claim has no devices here. */
  static final class GoneException extends IOException {
    private static final long serialVersionUID = 1;

    GoneException(String reason) {
      super(reason);
    }
  }

  private final EventLoop loop;
  private final KubeApi api;
  private final String driver;
  private final String node;
  private final FailureState forbidden;
  private volatile boolean statusDropped;
  private boolean asking;
  private boolean answered;

  public ClaimSource(EventLoop loop, KubeApi api, String driver, String node) {
    this.loop = loop;
    this.api = api;
    this.driver = driver;
    this.node = node;
    forbidden =
        new FailureState(
            LoggerFactory.getLogger(ClaimSource.class), "reading claims for " + driver);
  }

  /**
   * Blocks for the claim with this UID, which has at least one of our devices.
   *
   * @throws ApiException if there is no telling
   */
  ClaimObject fetch(ClaimId id) throws GoneException, InterruptedException {
    ClaimObject claim;
    try {
      claim = new ClaimObject(api.get(CLAIMS, id.namespace(), id.name()).get(), driver, node);
    } catch (ExecutionException e) {
      ApiException failure = ApiException.of(e);
      noteAccess(failure);
      // A server that has stopped serving the whole group says 404 too, without the name.
      if (failure.isNotFound()
          && failure.status().path("message").asString("").contains('"' + id.name() + '"')) {
        throw new GoneException("it no longer exists");
      }
      throw failure;
    }
    forbidden.end();
    if (!claim.id().uid().equals(id.uid())) {
      throw new GoneException(
          "it was replaced by one with UID " + Errors.oneLine(claim.id().uid()));
    }
    if (claim.devices().isEmpty()) {
      throw new GoneException("it is not allocated any device of " + driver + " on " + node);
    }
    return claim;
  }

  /** Blocks to edit the claim's status, and begins anew if somebody else wrote it meanwhile. */
  void editStatus(ClaimObject read, Consumer<ClaimStatus> edit)
      throws GoneException, InterruptedException {
    ClaimObject claim = read;
    for (int attempt = 1; ; attempt++) {
      ObjectNode next = claim.json().deepCopy();
      edit.accept(new ClaimStatus(new ClaimObject(next, driver, node), loop.now()));
      if (next.equals(claim.json())) {
        return;
      }
      try {
        statusDropped = api.updateStatus(CLAIMS, next).get().at("/status/devices").isEmpty();
        return;
      } catch (ExecutionException e) {
        if (!ApiException.of(e).isConflict() || attempt == MAX_STATUS_ATTEMPTS) {
          throw ApiException.of(e);
        }
      }
      claim = fetch(claim.id());
    }
  }

  /** Follows the cluster's claims, since none can be selected by node, and keeps little of each. */
  Watch<Optional<ClaimId>> watchAwaitingBinding(Runnable listener) {
    return api.watch(
        CLAIMS,
        "",
        json ->
            Optional.of(new ClaimObject(json, driver, node))
                .filter(ClaimObject::awaitsBinding)
                .map(ClaimObject::id),
        listener);
  }

  /**
   * Asks for a claim that need not exist, unless access is known to work, so that a missing
   * permission shows before the first pod is stuck on it. Runs on the loop.
   */
  public void checkAccess() {
    loop.check();
    if (asking || (answered && forbidden.problem().isEmpty())) {
      return;
    }
    asking = true;
    loop.then(
        api.get(CLAIMS, "default", "davit-access-check"),
        (claim, error) -> {
          asking = false;
          if (error == null || ApiException.of(error).isNotFound()) {
            answered = true;
            forbidden.end();
          } else {
            noteAccess(ApiException.of(error));
          }
        });
  }

  public ComponentHealth health() {
    if (asking && !answered && forbidden.problem().isEmpty()) {
      return ComponentHealth.notReady(driver + " is checking that it may read claims");
    }
    return forbidden
        .problem()
        .map(ComponentHealth::notReady)
        .orElse(
            statusDropped
                ? ComponentHealth.degraded(
                    "the cluster drops the device status of "
                        + driver
                        + ", as its feature gate DRAResourceClaimDeviceStatus is off")
                : ComponentHealth.OK);
  }

  private void noteAccess(ApiException failure) {
    if (failure.code() == 403) {
      forbidden.fail(driver + " cannot prepare claims: " + failure.getMessage());
    }
  }
}
