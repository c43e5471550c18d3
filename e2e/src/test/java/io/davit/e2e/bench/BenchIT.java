package io.davit.e2e.bench;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.util.Set;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Keeps the benchmark working, by running it far too briefly for its figures to mean anything. */
class BenchIT {
  @ParameterizedTest
  @EnumSource(
      mode = EnumSource.Mode.EXCLUDE,
      names = {"THROTTLED", "AGENT", "DRA_PUBLISH"}) // slow at any time scale
  void eachRowYieldsFigures(Row row) throws Exception {
    Path jdk = Path.of(System.getProperty("java.home"));
    Programs programs = Programs.recommended(Path.of("..").toAbsolutePath(), jdk);
    Session session = new Session(programs, Set.of(Session.Size.SMALL), 1, 0.02);

    row.measurement.run(session);

    assertThat(session.figures())
        .isNotEmpty()
        .extracting(Figure::markdown)
        .allMatch(line -> line.matches("\\| [^|]+ \\| [^|]* \\| \\d.*"), "has a Java figure");
  }
}
