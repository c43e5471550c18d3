package io.davit.e2e.bench;

import com.google.common.math.Quantiles;
import com.google.common.primitives.Doubles;
import java.util.ArrayList;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.OptionalDouble;

/** One side's samples of one figure, run by run. */
final class Series {
  private static final int SAMPLES_FOR_P99 = 100;

  private final List<double[]> runs = new ArrayList<>();

  void add(double... samples) {
    runs.add(samples);
  }

  boolean isEmpty() {
    return runs.isEmpty();
  }

  /** The median of the runs' medians, so that a run with more samples has no more weight. */
  double median() {
    return Quantiles.median().compute(medians());
  }

  /** Over the samples of all runs; absent when they are too few to have one. */
  OptionalDouble p99() {
    double[] all = Doubles.concat(runs.toArray(double[][]::new));
    return all.length < SAMPLES_FOR_P99
        ? OptionalDouble.empty()
        : OptionalDouble.of(Quantiles.percentiles().index(99).compute(all));
  }

  /** From the lowest median of a run to the highest, as a share of {@link #median}. */
  OptionalDouble spread() {
    DoubleSummaryStatistics range =
        medians().stream().mapToDouble(Double::doubleValue).summaryStatistics();
    return runs.size() < 2 || median() == 0
        ? OptionalDouble.empty()
        : OptionalDouble.of((range.getMax() - range.getMin()) / median());
  }

  private List<Double> medians() {
    return runs.stream().map(run -> Quantiles.median().compute(run)).toList();
  }
}
