package io.davit.dra;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.proto.dra.Claim;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import org.junit.jupiter.api.Test;

/** A device goes to the next claim only when the node says that the last pod has ended. */
class HandOverTest extends Rig {
  @Test
  void aForceDeletedPodKeepsItsDeviceUntilItsProcessesHaveEnded() throws IOException {
    DraDriverManager manager = start(driver);
    Claim old = forceDeletedWhileRunning();
    Claim next = claim("next", "d0");

    assertThat(prepare(next).getError()).contains("still held by claim default/old", "pod-1");
    assertThat(unprepare(old)).contains("pod-1 still runs");
    inTime(() -> assertThat(manager.health().problems().toString()).contains("pod-1 still runs"));
    assertThat(driver.calls).containsExactly("prepare old");

    processes("pod-1", "");

    assertThat(unprepare(old)).isEmpty();
    assertThat(prepare(next).getError()).isEmpty();
    assertThat(driver.calls).containsExactly("prepare old", "unprepare old", "prepare next");
  }

  @Test
  void anUnprepareThatNeverComesIsMadeUpForAfterARestartToo() throws IOException {
    DraDriverManager first = start(driver);
    forceDeletedWhileRunning();
    first.close();
    DraDriverManager manager = start(driver);
    inTime(() -> assertThat(manager.health().problems().toString()).contains("pod-1 still runs"));
    assertThat(driver.released).isEmpty();

    processes("pod-1", "");

    inTime(() -> assertThat(driver.calls).containsExactly("prepare old", "unprepare old"));
  }

  @Test
  void aPodThatJoinsTheClaimIsNoticedAtOnceAndWaitedForToo() throws IOException {
    processes("pod-1", "");
    start(driver);
    Claim claim = allocated("shared").device("req", "d0").reservedFor("pod-1").putInto(api);
    prepare(claim);
    allocated("shared").device("req", "d0").reservedFor("pod-2").putInto(api);
    processes("pod-2", "43\n");
    soon().untilAsserted(() -> assertThat(record(claim)).contains("pod-2"));

    api.delete(CLAIMS, "default", "shared");

    assertThat(unprepare(claim)).contains("pod-2 still runs");
  }

  @Test
  void withoutTheNodesCgroupsPodsCanStillEndAndHealthNamesTheMount() {
    DraDriverManager manager = start(driver);
    Claim claim = allocated("a").device("req", "d0").reservedFor("pod-1").putInto(api);
    prepare(claim);

    assertThat(unprepare(claim)).isEmpty();

    assertThat(manager.health().ready()).isTrue();
    assertThat(manager.health().problems().toString()).contains("/host/sys/fs/cgroup");
  }

  @Test
  void anExclusiveDeviceHasOneHolderWhateverTheSchedulerDid() {
    start(driver);
    prepare(claim("first", "d0"));
    clock.advance(Duration.ofMinutes(2));

    assertThat(prepare(claim("second", "d0")).getError())
        .contains("still held by claim ns/first", "only one holder");
    Claim monitor = allocated("monitor").device("req", "d0").adminAccess().putInto(api);
    assertThat(prepare(monitor).getError()).isEmpty();
    assertThat(driver.calls).containsExactly("prepare first", "prepare monitor");
  }

  private Claim forceDeletedWhileRunning() throws IOException {
    Claim claim = allocated("old").device("req", "d0").fromTemplate("pod-1", "dev").putInto(api);
    prepare(claim);
    processes("pod-1", "42\n");
    api.delete(CLAIMS, "default", "old");
    return claim;
  }

  private void processes(String pod, String pids) throws IOException {
    Path container = dir.resolve("cgroup/kubepods/pod" + pod + "/main");
    Files.writeString(Files.createDirectories(container).resolve("cgroup.procs"), pids);
  }
}
