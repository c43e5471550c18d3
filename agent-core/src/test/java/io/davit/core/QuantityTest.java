package io.davit.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class QuantityTest {
  @ParameterizedTest
  @CsvSource({
    "0, 0, 0, 0",
    "500m, 0.5, 1, 500",
    "-1500m, -1.5, -2, -1500",
    "+2., 2, 2, 2000",
    ".5k, 500, 500, 500000",
    "1.5Gi, 1610612736, 1610612736, 1610612736000",
    "3M, 3000000, 3000000, 3000000000",
    "100u, 0.0001, 1, 1",
    "0.1n, 0.000000001, 1, 1",
    "12e-1, 1.2, 2, 1200",
    "1E3, 1000, 1000, 1000000",
    "1E, 1e18, 1000000000000000000, 9223372036854775807",
    "-1e999, -1e999, -9223372036854775808, -9223372036854775808",
  })
  void readsEveryForm(String text, String amount, long whole, long milli) {
    Quantity quantity = Quantity.parse(" " + text + "\r\n");

    assertThat(quantity.amount()).isEqualByComparingTo(amount);
    assertThat(quantity.doubleValue()).isEqualTo(Double.parseDouble(amount));
    assertThat(quantity.longValue()).isEqualTo(whole);
    assertThat(quantity.milliValue()).isEqualTo(milli);
    assertThat(quantity).hasToString(text);
  }

  @Test
  void comparesByAmount() {
    assertThat(Quantity.parse("1Ki"))
        .isEqualTo(Quantity.parse("1024000m"))
        .hasSameHashCodeAs(Quantity.parse("1024.0"))
        .isGreaterThan(Quantity.parse("1k"));
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "Mi", "1K", "1GB", "1 Gi", "1,5", "1ki", "1e", "1e1000", "NaN"})
  void namesTextThatIsNoQuantity(String text) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Quantity.parse(text))
        .withMessageStartingWith("\"" + text + "\" is not a quantity");
  }

  @Test
  void refusesOverlongText() {
    assertThat(Quantity.parse("9".repeat(128)).longValue()).isEqualTo(Long.MAX_VALUE);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Quantity.parse("9".repeat(129)))
        .withMessage("a quantity has at most 128 characters, not 129");
  }

  @Test
  void randomTextIsReadOrRefusedByName() {
    String alphabet = "0011223456789..+-eEinumkKMG ";
    Random random = new Random(1);
    int read = 0;
    for (int i = 0; i < 10_000; i++) {
      StringBuilder text = new StringBuilder();
      random
          .ints(random.nextInt(7), 0, alphabet.length())
          .forEach(at -> text.append(alphabet.charAt(at)));
      Quantity quantity;
      try {
        quantity = Quantity.parse(text.toString());
      } catch (IllegalArgumentException e) {
        assertThat(e).hasMessageContaining("is not a quantity");
        continue;
      }
      assertThat(Long.signum(quantity.milliValue())).isEqualTo(quantity.amount().signum());
      read++;
    }
    assertThat(read).isGreaterThan(1000);
  }
}
