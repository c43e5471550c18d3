package io.davit.e2e.bench;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.io.MoreFiles;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashSet;
import java.util.Set;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class JvmOptionsIT {
  /** This JDK, and each installed one that is supported. */
  static Set<Path> jdks() throws IOException {
    Set<Path> jdks = new LinkedHashSet<>();
    jdks.add(Path.of(System.getProperty("java.home")).toRealPath());
    Path installed = Path.of("/usr/lib/jvm");
    if (Files.isDirectory(installed)) {
      for (Path jdk : MoreFiles.listFiles(installed)) {
        Path release = jdk.resolve("release");
        if (Files.exists(release)
            && Files.readString(release).matches("(?s).*JAVA_VERSION=\"(1[7-9]|2[0-5])\\b.*")) {
          jdks.add(jdk.toRealPath());
        }
      }
    }
    return jdks;
  }

  @ParameterizedTest
  @MethodSource("jdks")
  void aPluginStartsServesAndStopsWithNoWarning(Path jdk) throws Exception {
    Programs programs = Programs.recommended(Path.of("..").toAbsolutePath(), jdk);
    Peer plugin;
    try (Stage stage = new Stage(programs)) {
      Peer host = stage.goHost("register");
      plugin = stage.start(programs.example("eni", "--shared", 8, "--plugin-dir", stage.dir()));
      host.await("list");
      host.call("Allocate", 1);
    }

    assertThat(plugin.standardError().lines())
        .isNotEmpty()
        .allMatch(line -> line.contains(" INFO "));
  }
}
