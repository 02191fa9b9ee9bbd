package dev.freshet.learning.ranking;

import dev.freshet.learning.preprocessing.RobustMeanStd;
import dev.freshet.learning.preprocessing.RunningMeanStd;
import dev.freshet.policy.ranking.FeatureLayout;
import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.util.Arrays;

/** The running standardization of a context's or a candidate's elements, without outliers. */
final class FeatureStatistics {
  private static final int INITIAL_POLICY_SAMPLES = 10_000;

  final FeatureLayout.Standardization standardization;
  private final RobustMeanStd[] elements;

  FeatureStatistics(int elementCount) {
    standardization =
        new FeatureLayout.Standardization(new float[elementCount], new float[elementCount]);
    elements = new RobustMeanStd[elementCount];
    Arrays.setAll(elements, i -> new RobustMeanStd());
  }

  /** Adds the leading elements of {@code value}. */
  void addSample(float[] value) {
    for (int i = 0; i < elements.length; i++) {
      elements[i].addSample(value[i]);
      refreshElement(i);
    }
  }

  private void refreshElement(int i) {
    RunningMeanStd current = elements[i].computeStatistics();
    standardization.means()[i] = current.getMean();
    standardization.scales()[i] = current.getCount() < 2 ? 0 : current.getInverseStd(0);
  }

  FeatureLayout.Standardization copyStandardization() {
    return new FeatureLayout.Standardization(
        standardization.means().clone(), standardization.scales().clone());
  }

  void initializeFrom(FeatureLayout.Standardization initial) {
    for (int i = 0; i < elements.length; i++) {
      elements[i].interior.initializeFrom(
          INITIAL_POLICY_SAMPLES, initial.means()[i], initial.scales()[i], 0);
      refreshElement(i);
    }
  }

  void writeTo(DataOutput out) throws IOException {
    out.writeLong(elements[0].interior.getCount());
    for (RobustMeanStd element : elements) {
      element.interior.writeMoments(out);
      element.extremes.writeTo(out);
    }
  }

  void readFrom(DataInput in) throws IOException {
    long count = in.readLong();
    for (int i = 0; i < elements.length; i++) {
      elements[i].interior.readMoments(count, in);
      elements[i].extremes.readFrom(in);
      refreshElement(i);
    }
  }
}
