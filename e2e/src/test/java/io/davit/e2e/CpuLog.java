package io.davit.e2e;

import com.google.common.base.Splitter;
import io.davit.skeleton.CpuSet;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** A pod that writes down, from its first command on, which CPUs it may run on. */
record CpuLog(String pod, Path dir) {
  /** The CPUs at some moment between two of the machine's uptimes. */
  record Sample(double from, CpuSet cpus, double to) {}

  private static final String SCRIPT =
      """
      trap exit TERM
      while :; do
        read from _ </proc/uptime
        while read key value; do [ $key = Cpus_allowed_list: ] && cpus=$value; done </proc/self/status
        read to _ </proc/uptime
        echo $from $cpus $to >>/log/$0
        sleep $1
      done
      """;

  static double now() throws IOException {
    return Double.parseDouble(words(Files.readString(Path.of("/proc/uptime"))).getFirst());
  }

  TestPod manifest() {
    return TestPod.named(pod)
        .boundTo(RealNode.NAME)
        .command("sh", "-c", SCRIPT, pod, RealNode.isEmulated() ? "1" : "0.1")
        .editContainer(main ->
            main.withArray("/volumeMounts").addObject().put("name", "log").put("mountPath", "/log"))
        .edit(json ->
            json.withArray("/spec/volumes")
                .addObject()
                .put("name", "log")
                .putObject("hostPath")
                .put("path", dir.toString()));
  }

  List<Sample> samples() throws IOException {
    Path file = dir.resolve(pod);
    String text = Files.exists(file) ? Files.readString(file) : "";
    return text.substring(0, text.lastIndexOf('\n') + 1)
        .lines()
        .map(CpuLog::words)
        .map(line ->
            new Sample(
                Double.parseDouble(line.get(0)),
                CpuSet.parse(line.get(1)),
                Double.parseDouble(line.get(2))))
        .toList();
  }

  private static List<String> words(String line) {
    return Splitter.on(' ').splitToList(line);
  }
}
