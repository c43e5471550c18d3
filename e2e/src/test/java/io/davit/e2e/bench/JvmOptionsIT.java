package io.davit.e2e.bench;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import org.junit.jupiter.api.Test;

class JvmOptionsIT {
  @Test
  void aPluginStartsServesAndStopsWithNoWarning() throws Exception {
    Programs programs =
        Programs.recommended(
            Path.of("..").toAbsolutePath(), Path.of(System.getProperty("java.home")));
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
