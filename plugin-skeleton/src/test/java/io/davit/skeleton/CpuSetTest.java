package io.davit.skeleton;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CpuSetTest {
  @Test
  void readsListsAsPeopleAndTheKernelWriteThem() {
    assertThat(CpuSet.parse(" 8, 0 - 2,1,3\r\n")).hasToString("0-3,8");
    assertThat(CpuSet.parse("\n").isEmpty()).isTrue();
    assertThat(CpuSet.parse("0-8191").size()).isEqualTo(8192);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "3-1|\"3-1\" runs backwards",
        "0,,1|\"\" is neither",
        "-1|\"-1\" is neither",
        "0 1|\"0 1\" is neither",
        "٣|is neither",
        "0-8192|\"8192\" is outside 0-8191",
        "0-99999999999|is neither"
      })
  void namesWhatIsWrong(String text, String message) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> CpuSet.parse(text))
        .withMessageContaining(message);
  }

  @Test
  void combinesWithoutChangingItsOperands() {
    CpuSet a = CpuSet.parse("0-3");
    CpuSet b = CpuSet.of(3, 4);
    assertThat(a.union(b)).hasToString("0-4");
    assertThat(a.minus(b)).hasToString("0-2");
    assertThat(a.intersection(b)).hasToString("3");
    assertThat(a).hasToString("0-3");
  }

  @Test
  void fuzzedTextIsRefusedClearlyOrSurvivesARoundTrip() {
    Random random = new Random(1);
    String alphabet = "0123456789019,,-- \n:x";
    int parsed = 0;
    for (int i = 0; i < 20_000; i++) {
      StringBuilder text = new StringBuilder();
      random
          .ints(random.nextInt(12), 0, alphabet.length())
          .forEach(c -> text.append(alphabet.charAt(c)));
      try {
        CpuSet set = CpuSet.parse(text.toString());
        assertThat(CpuSet.parse(set.toString())).isEqualTo(CpuSet.of(set.stream().toArray()));
        parsed++;
      } catch (IllegalArgumentException e) {
        assertThat(e.getMessage()).startsWith("malformed cpuset").doesNotContain("\n");
      }
    }
    assertThat(parsed).isBetween(1000, 19_000);
  }
}
