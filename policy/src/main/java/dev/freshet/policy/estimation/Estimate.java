package dev.freshet.policy.estimation;

/** A point estimate with its 95% confidence interval. All three are NaN if it is undefined. */
public record Estimate(double value, double low, double high) {
  static final Estimate UNDEFINED = new Estimate(Double.NaN, Double.NaN, Double.NaN);
}
