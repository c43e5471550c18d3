package io.davit.e2e.bench;

import java.util.ArrayList;
import java.util.List;
import java.util.OptionalDouble;
import java.util.function.BooleanSupplier;
import java.util.function.DoubleFunction;
import java.util.function.Supplier;

/** One line of the table: what was measured, the samples of both sides, and the target. */
final class Figure {
  static final String HEADER =
      """
      | Work | Size | Java | p99 | Spread | Go | p99 | Spread | Go ÷ Java | At p99 | Target | Met |
      |---|---|--:|--:|--:|--:|--:|--:|--:|--:|---|---|\
      """;

  private final String work;
  private final String size;
  private final Unit unit;
  private final Series java = new Series();
  private final Series go = new Series();
  private Supplier<List<String>> verdict = () -> List.of("", "");

  Figure(String work, String size, Unit unit) {
    this.work = work;
    this.size = size;
    this.unit = unit;
  }

  /** Adds the samples of one run. */
  void add(Side side, double... samples) {
    (side == Side.JAVA ? java : go).add(samples);
  }

  boolean isMeasured() {
    return !java.isEmpty();
  }

  Figure fasterThanGo(int times) {
    return target(go, () -> times + "x Go", () -> java.median() * times <= go.median());
  }

  /** Holds for the p99 as well, where there is one. */
  Figure fasterThanGoAlsoAtP99(int times) {
    return target(go, () -> times + "x Go, also at p99", () -> leadsBy(times));
  }

  /** Holds for the p99 as well, where there is one. */
  Figure withinGo(double times) {
    return target(go, () -> "within " + times + "x of Go", () -> leadsBy(1 / times));
  }

  private boolean leadsBy(double times) {
    return java.median() * times <= go.median()
        && ratioAtP99().stream().allMatch(ratio -> ratio >= times);
  }

  Figure atMost(double limit) {
    return target(java, () -> unit.format(limit), () -> java.median() <= limit);
  }

  /** There is no verdict if a row was cut off before it had the series that the target needs. */
  private Figure target(Series needed, Supplier<String> text, BooleanSupplier met) {
    verdict =
        () ->
            needed.isEmpty()
                ? List.of("", "")
                : List.of(text.get(), met.getAsBoolean() ? "yes" : "**no**");
    return this;
  }

  String markdown() {
    List<String> cells = new ArrayList<>(List.of(work, size));
    for (Series side : List.of(java, go)) {
      cells.add(side.isEmpty() ? "" : unit.format(side.median()));
      cells.add(cell(side.p99(), unit::format));
      cells.add(cell(side.spread(), spread -> Math.round(spread * 100) + " %"));
    }
    cells.add(go.isEmpty() || java.median() == 0 ? "" : Unit.rounded(go.median() / java.median()));
    cells.add(cell(ratioAtP99(), Unit::rounded));
    cells.addAll(verdict.get());
    return "| " + String.join(" | ", cells) + " |";
  }

  private OptionalDouble ratioAtP99() {
    OptionalDouble ofJava = java.p99();
    OptionalDouble ofGo = go.p99();
    return ofJava.isPresent() && ofGo.isPresent()
        ? OptionalDouble.of(ofGo.getAsDouble() / ofJava.getAsDouble())
        : OptionalDouble.empty();
  }

  private static String cell(OptionalDouble value, DoubleFunction<String> format) {
    return value.isPresent() ? format.apply(value.getAsDouble()) : "";
  }
}
