package io.davit.skeleton.internal.route;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.core.internal.discovery.PluginType;
import io.davit.core.internal.grpc.Sockets;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;

class SocketNamesTest {
  private static final Path DIR = Path.of("/var/lib/kubelet/plugins_registry");

  @Test
  void aPlainNameIsKept() {
    assertThat(new SocketNames(DIR, "qrm_cpu-plugin.v1", "T").plain())
        .isEqualTo(DIR.resolve("qrm_cpu-plugin.v1.sock"));
  }

  @Test
  void awkwardNamesFitStayInTheDirectoryAndStayDistinct() {
    List<String> names =
        List.of(
            "../up",
            ".._up",
            ".hidden",
            "kubelet",
            "a/b",
            "a_b",
            "é".repeat(60),
            "è".repeat(60),
            "x".repeat(200) + "1",
            "x".repeat(200) + "2");
    for (Path dir : List.of(DIR, Path.of("/" + "d".repeat(82)))) {
      Set<Path> seen = new HashSet<>(Set.of(dir.resolve("kubelet.sock")));
      for (String name : names) {
        SocketNames sockets = new SocketNames(dir, name, "T");
        assertThat(sockets.plain()).isEqualTo(new SocketNames(dir, name, "T").plain());
        for (Path socket : List.of(sockets.plain(), sockets.fresh(), sockets.fresh())) {
          assertThat(seen.add(socket)).isTrue();
          assertThat(socket.getParent()).isEqualTo(dir);
          assertThat(socket.getFileName().toString()).doesNotStartWith(".");
          assertThat(Sockets.length(socket)).isLessThanOrEqualTo(Sockets.MAX_PATH_BYTES);
        }
      }
    }
  }

  @Test
  void kindsThatShareADirectoryTellTheirSocketsApart() {
    List<String> kinds = List.of(PluginType.EVICTION, PluginType.REPORTER, PluginType.QRM);
    for (String own : kinds) {
      for (String other : kinds) {
        assertThat(new SocketNames(DIR, "p", own).isRival(new SocketNames(DIR, "p", other).fresh()))
            .isEqualTo(own.equals(other));
      }
    }
  }
}
