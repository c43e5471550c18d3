package io.davit.dra.internal.claim;

import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.text.Errors;
import io.davit.node.internal.CgroupIndex;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import org.slf4j.LoggerFactory;

/**
 * Which pods have processes on the node. Only cgroups tell: the API server and the pod-resources
 * API both forget a force-deleted pod at once. Where they cannot be read, no pod seems to run and
 * the kubelet's word counts, since otherwise no pod with a claim could ever end. Methods block.
 */
public final class RunningPods {
  private final CgroupIndex cgroups;
  private final FailureState failure =
      new FailureState(LoggerFactory.getLogger(RunningPods.class), "reading the pods' cgroups");

  public RunningPods(Path cgroupMount) {
    cgroups = new CgroupIndex(cgroupMount, "memory");
  }

  Set<String> among(Set<String> podUids) {
    Set<String> running = new TreeSet<>();
    try {
      for (String uid : podUids) {
        if (cgroups.hasProcesses(uid)) {
          running.add(uid);
        }
        failure.end();
      }
    } catch (IOException e) {
      failure.fail("cannot tell whether a deleted pod still runs: " + Errors.describe(e));
    }
    return running;
  }

  /** The pods that have a cgroup, as a hint that one has come. */
  Set<String> present() {
    try {
      return cgroups.podUids();
    } catch (IOException reportedWhereItMatters) {
      return Set.of();
    }
  }

  /** Where the cgroups of new pods will be made, as of the latest {@link #present}. */
  Set<Path> parents() {
    return cgroups.podParents();
  }

  /** Does not block. */
  Optional<String> problem() {
    return failure.problem();
  }
}
