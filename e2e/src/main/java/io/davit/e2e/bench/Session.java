package io.davit.e2e.bench;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.stream.DoubleStream;

/** What a row works with: the programs, how long and how often to measure, and its figures. */
final class Session {
  enum Size {
    SMALL,
    USUAL,
    LARGE
  }

  /** One run of one side, on a stage of its own. */
  interface Run {
    void measure(Side side, Stage stage) throws IOException, InterruptedException;
  }

  /** Does a piece of work once, and returns the nanoseconds that it took. */
  interface Sample {
    double take() throws IOException, InterruptedException;
  }

  /** How long one run measures warm work of one size. */
  static final long WINDOW_MILLIS = 600;

  private static final int LEAST_SAMPLES = 20;
  // One sample of profile lookups takes this long.
  private static final long LEAST_MILLIS = 25;

  private final List<Figure> figures = new ArrayList<>();
  private final Programs programs;
  private final Set<Size> sizes;
  private final int runs;
  private final double timeScale;

  Session(Programs programs, Set<Size> sizes, int runs, double timeScale) {
    this.programs = programs;
    this.sizes = sizes;
    this.runs = runs;
    this.timeScale = timeScale;
  }

  Programs programs() {
    return programs;
  }

  int runs() {
    return runs;
  }

  List<Figure> figures() {
    return figures;
  }

  Figure figure(String work, String size, Unit unit) {
    Figure figure = new Figure(work, size, unit);
    figures.add(figure);
    return figure;
  }

  /** For a row with one size, which is the small one only if no other is chosen. */
  int count(int small, int usual) {
    return sizes.equals(Set.of(Size.SMALL)) ? small : usual;
  }

  /** As {@link #count(int, int)}, and the same goes for the large size. */
  int count(int small, int usual, int large) {
    return sizes.equals(Set.of(Size.LARGE)) ? large : count(small, usual);
  }

  /** Adds a timed figure for each chosen size, of which the largest is ten times the usual. */
  Sized sized(String work, String noun, int small, int usual) {
    return sized(work, noun, small, usual, 10 * usual);
  }

  Sized sized(String work, String noun, int small, int usual, int large) {
    Map<Integer, Figure> bySize = new LinkedHashMap<>();
    for (Size size : Size.values()) {
      if (sizes.contains(size)) {
        int count = size == Size.SMALL ? small : size == Size.USUAL ? usual : large;
        String label = String.format(Locale.ROOT, "%,d %s", count, noun);
        bySize.put(count, figure(work, label, Unit.NANOSECONDS));
      }
    }
    return new Sized(bySize, usual);
  }

  /** The figures of one piece of work, from the smallest size up. */
  record Sized(Map<Integer, Figure> figures, int usual) {
    /** Sets a target, which holds for the usual size. */
    Sized target(UnaryOperator<Figure> target) {
      figures.computeIfPresent(usual, (size, figure) -> target.apply(figure));
      return this;
    }

    Set<Integer> sizes() {
      return figures.keySet();
    }

    Figure at(int size) {
      return Objects.requireNonNull(figures.get(size));
    }
  }

  /**
   * Runs Java and Go in turn. Who goes first alternates, so that a drifting machine favours
   * neither.
   */
  void inTurn(Run run) throws IOException, InterruptedException {
    for (int i = 0; i < runs; i++) {
      once(i % 2 == 0 ? Side.JAVA : Side.GO, run);
      once(i % 2 == 0 ? Side.GO : Side.JAVA, run);
    }
  }

  /** For work that has no Go twin. */
  void javaOnly(Run run) throws IOException, InterruptedException {
    for (int i = 0; i < runs; i++) {
      once(Side.JAVA, run);
    }
  }

  void once(Side side, Run run) throws IOException, InterruptedException {
    try (Stage stage = new Stage(programs)) {
      run.measure(side, stage);
    }
  }

  /** A period of the full run, scaled for this one. */
  long millis(long nominal) {
    return Math.max(LEAST_MILLIS, Math.round(nominal * timeScale));
  }

  void pause(long nominalMillis) throws InterruptedException {
    Thread.sleep(millis(nominalMillis));
  }

  /** Takes samples back to back for a period, but never fewer than 20. */
  double[] repeat(long nominalMillis, Sample sample) throws IOException, InterruptedException {
    DoubleStream.Builder samples = DoubleStream.builder();
    long end = System.nanoTime() + Duration.ofMillis(millis(nominalMillis)).toNanos();
    for (int taken = 0; taken < LEAST_SAMPLES || System.nanoTime() < end; taken++) {
      samples.add(sample.take());
    }
    return samples.build().toArray();
  }
}
