package io.davit.dra;

import io.davit.core.ComponentHealth;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.text.Errors;
import io.davit.kube.internal.KubeApi;
import io.davit.kube.internal.http.ApiException;
import io.davit.kube.internal.http.Resource;
import java.util.concurrent.ExecutionException;
import org.slf4j.LoggerFactory;

/** Reads claims from the API server, and tells "gone" from "could not ask". */
final class ClaimSource {
  private static final Resource CLAIMS = new Resource("resource.k8s.io", "v1", "resourceclaims");

  /** The API server says that the claim has no devices here. */
  static final class GoneException extends Exception {
    private static final long serialVersionUID = 1;

    GoneException(String reason) {
      super(reason, null, false, false);
    }
  }

  private final ComponentRuntime runtime;
  private final KubeApi api;
  private final String driver;
  private final String node;
  private final FailureState forbidden;
  private boolean asking;
  private boolean answered;

  ClaimSource(ComponentRuntime runtime, KubeApi api, String driver) {
    this.runtime = runtime;
    this.api = api;
    this.driver = driver;
    node = runtime.nodeName();
    forbidden =
        new FailureState(
            LoggerFactory.getLogger(ClaimSource.class), "reading claims for " + driver);
  }

  /**
   * Blocks for the claim with this UID, which has at least one of our devices.
   *
   * @throws ApiException if there is no telling
   */
  DraClaim fetch(String namespace, String name, String uid)
      throws GoneException, InterruptedException {
    DraClaim claim;
    try {
      claim = new DraClaim(api.get(CLAIMS, namespace, name).get(), driver, node);
    } catch (ExecutionException e) {
      ApiException failure = ApiException.of(e);
      noteAccess(failure);
      // A server that has stopped serving the whole group says 404 too, without the name.
      if (failure.isNotFound()
          && failure.status().path("message").asString("").contains('"' + name + '"')) {
        throw new GoneException("it no longer exists");
      }
      throw failure;
    }
    forbidden.end();
    if (!claim.uid().equals(uid)) {
      throw new GoneException("it was replaced by one with UID " + Errors.oneLine(claim.uid()));
    }
    if (claim.devices().isEmpty()) {
      throw new GoneException("it is not allocated any device of " + driver + " in pool " + node);
    }
    return claim;
  }

  /**
   * Asks for a claim that need not exist, unless access is known to work, so that a missing
   * permission shows before the first pod is stuck on it. Runs on the loop.
   */
  void checkAccess() {
    if (asking || (answered && forbidden.problem().isEmpty())) {
      return;
    }
    asking = true;
    runtime
        .loop()
        .then(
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

  ComponentHealth health() {
    if (asking && !answered && forbidden.problem().isEmpty()) {
      return ComponentHealth.notReady(driver + " is checking that it may read claims");
    }
    return forbidden.problem().map(ComponentHealth::notReady).orElse(ComponentHealth.OK);
  }

  private void noteAccess(ApiException failure) {
    if (failure.code() == 403) {
      forbidden.fail(driver + " cannot prepare claims: " + failure.getMessage());
    }
  }
}
