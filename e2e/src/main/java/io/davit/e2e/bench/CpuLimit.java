package io.davit.e2e.bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** A cgroup of our own that throttles as a container's CPU limit does. Needs root. */
final class CpuLimit implements AutoCloseable {
  private static final Path CGROUPS = Path.of("/sys/fs/cgroup");
  private static final int PERIOD_MICROS = 100_000;

  private final Path group;

  CpuLimit(int millicores) throws IOException {
    boolean unified = Files.exists(CGROUPS.resolve("cgroup.controllers"));
    Path parent = unified ? CGROUPS : CGROUPS.resolve("cpu");
    group = Files.createDirectory(parent.resolve("davit-bench-" + ProcessHandle.current().pid()));
    // In both versions, a new group's period is the one that the kubelet uses.
    String quota = Integer.toString(millicores * PERIOD_MICROS / 1000);
    try {
      Files.writeString(group.resolve(unified ? "cpu.max" : "cpu.cfs_quota_us"), quota);
    } catch (IOException e) {
      close();
      throw e;
    }
  }

  /** The command joins the group before it runs, so that it sees the limit from its start. */
  List<String> confine(List<String> command) {
    Path members = group.resolve("cgroup.procs");
    return Programs.join(
        List.of("sh", "-c", "echo $$ >\"$0\" && exec \"$@\"", members), command.toArray());
  }

  @Override
  public void close() throws IOException {
    Files.delete(group);
  }
}
