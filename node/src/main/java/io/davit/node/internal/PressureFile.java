package io.davit.node.internal;

import io.davit.core.internal.text.Errors;
import io.davit.node.Usage.Pressure;
import io.davit.node.Usage.Stall;
import java.io.File;
import java.io.IOException;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Optional;

/** Reads lines such as {@code some avg10=0.00 avg60=0.00 avg300=0.00 total=0}. */
final class PressureFile {
  private PressureFile() {}

  static Optional<Pressure> read(File path) throws IOException {
    KernelFile file;
    try {
      file = KernelFile.find(path).orElse(null);
    } catch (IOException unsupported) {
      // A kernel that was booted without PSI may have the file, and fails each read.
      return Optional.empty();
    }
    if (file == null) {
      return Optional.empty();
    }
    List<String> words = KernelFile.words(file.text().replace('=', ' '));
    Stall some = stall(file, words, "some").orElseThrow(() -> file.malformed("no line \"some\""));
    return Optional.of(new Pressure(some, stall(file, words, "full")));
  }

  private static Optional<Stall> stall(KernelFile file, List<String> words, String kind)
      throws IOException {
    int at = words.indexOf(kind);
    if (at < 0) {
      return Optional.empty();
    }
    if (words.size() < at + 9) {
      throw file.malformed("the line \"" + kind + "\" is cut short");
    }
    return Optional.of(
        new Stall(
            percent(file, words.get(at + 2)),
            percent(file, words.get(at + 4)),
            percent(file, words.get(at + 6)),
            Duration.of(file.number(words.get(at + 8)), ChronoUnit.MICROS)));
  }

  private static double percent(KernelFile file, String word) throws IOException {
    try {
      return Double.parseDouble(word);
    } catch (NumberFormatException e) {
      throw file.malformed(Errors.quote(word) + " is not a percentage");
    }
  }
}
