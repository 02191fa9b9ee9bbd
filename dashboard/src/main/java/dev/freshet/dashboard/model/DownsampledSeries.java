package dev.freshet.dashboard.model;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.ArrayList;
import java.util.List;
import java.util.function.ToDoubleFunction;

/**
 * A time series downsampled to at most {@link #MAX_POINTS} points, each with a mean, minimum and
 * maximum.
 */
final class DownsampledSeries {
  static final int MAX_POINTS = 512;

  private final List<Point> points = new ArrayList<>();

  private long samplesPerPoint = 1;

  private static final class Point {
    MetricSample.RunPosition lastPosition;
    long count = 1;
    double sum;
    double min;
    double max;

    Point(MetricSample sample) {
      lastPosition = sample.position();
      sum = sample.value();
      min = sum;
      max = sum;
    }

    void mergePoint(Point later) {
      lastPosition = later.lastPosition;
      count += later.count;
      sum += later.sum;
      min = Math.min(min, later.min);
      max = Math.max(max, later.max);
    }
  }

  void addSample(MetricSample sample) {
    if (!Float.isFinite((float) sample.value())) {
      return;
    }
    if (!points.isEmpty() && points.getLast().count < samplesPerPoint) {
      points.getLast().mergePoint(new Point(sample));
      return;
    }
    if (points.size() == MAX_POINTS) {
      halveResolution();
    }
    points.add(new Point(sample));
  }

  private void halveResolution() {
    for (int i = 0; i < MAX_POINTS / 2; i++) {
      points.get(2 * i).mergePoint(points.get(2 * i + 1));
      points.set(i, points.get(2 * i));
    }
    points.subList(MAX_POINTS / 2, MAX_POINTS).clear();
    samplesPerPoint *= 2;
  }

  /** Removes every point with a sample after {@code restored}, which a restore has rolled back. */
  void truncateAfter(MetricSample.RunPosition restored) {
    points.removeIf(p ->
        p.lastPosition.steps() > restored.steps() || p.lastPosition.updates() > restored.updates());
    samplesPerPoint = points.isEmpty() ? 1 : samplesPerPoint;
  }

  /** Returns one array per column. A point has the position of its last sample. */
  ObjectNode toJson() {
    ObjectNode json = JsonNodeFactory.instance.objectNode();
    ArrayNode steps = json.putArray("steps");
    ArrayNode updates = json.putArray("updates");
    for (Point point : points) {
      steps.add(point.lastPosition.steps());
      updates.add(point.lastPosition.updates());
    }
    fillColumn(json.putArray("seconds"), point -> point.lastPosition.seconds());
    fillColumn(json.putArray("mean"), point -> point.sum / (double) point.count);
    fillColumn(json.putArray("low"), point -> point.min);
    fillColumn(json.putArray("high"), point -> point.max);
    return json;
  }

  private void fillColumn(ArrayNode column, ToDoubleFunction<Point> getter) {
    points.forEach(point -> column.add((float) getter.applyAsDouble(point)));
  }
}
