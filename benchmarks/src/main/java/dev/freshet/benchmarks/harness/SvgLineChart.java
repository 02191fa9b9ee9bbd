package dev.freshet.benchmarks.harness;

import java.util.Formatter;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Renders a row of line charts as SVG, with evenly spaced x values. */
public final class SvgLineChart {
  private static final List<String> COLORS = List.of("#d55e00", "#0072b2", "#009e73", "#cc79a7");
  private static final int WIDTH = 400;
  private static final int LEFT = 50;
  private static final int TOP = 30;
  private static final int BOTTOM = 230;

  private SvgLineChart() {}

  /**
   * {@code panels} maps each chart title and series name to one value per element of {@code
   * xValues}, from 0 to {@code maxValue}.
   */
  public static String renderSvg(
      Map<String, Map<String, List<Double>>> panels,
      List<Integer> xValues,
      String xLabel,
      int maxValue) {
    try (Formatter out = new Formatter(Locale.ROOT)) {
      out.format(
          "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='310' font-family='sans-serif' font-size='12' text-anchor='middle'>%n",
          WIDTH * panels.size());
      out.format("<rect width='100%%' height='100%%' fill='white'/>%n");
      int left = 0;
      for (Map.Entry<String, Map<String, List<Double>>> panel : panels.entrySet()) {
        out.format("<g transform='translate(%d)'>%n", left);
        writeText(out, WIDTH / 2, 18, "black", panel.getKey() + ": return");
        writeText(out, WIDTH / 2, BOTTOM + 38, "black", xLabel);
        for (int y = 0; y <= maxValue; y += maxValue / 5) {
          out.format(
              "<path d='M%d %dH%d' stroke='#ddd'/>%n",
              LEFT, toPixelY(y, maxValue), toPixelX(xValues.size() - 1, xValues));
          writeText(out, LEFT - 20, toPixelY(y, maxValue) + 4, "black", y);
        }
        IntStream.range(0, xValues.size())
            .forEach(
                i -> writeText(out, toPixelX(i, xValues), BOTTOM + 18, "black", xValues.get(i)));
        int seriesIndex = 0;
        for (Map.Entry<String, List<Double>> series : panel.getValue().entrySet()) {
          String points =
              IntStream.range(0, xValues.size())
                  .mapToObj(i ->
                      toPixelX(i, xValues) + "," + toPixelY(series.getValue().get(i), maxValue))
                  .collect(Collectors.joining(" "));
          out.format(
              "<polyline points='%s' fill='none' stroke='%s' stroke-width='%d'/>%n",
              points, COLORS.get(seriesIndex), seriesIndex == 0 ? 5 : 2);
          writeText(
              out,
              LEFT + 30 + 88 * seriesIndex,
              BOTTOM + 64,
              COLORS.get(seriesIndex++),
              series.getKey());
        }
        out.format("</g>%n");
        left += WIDTH;
      }
      return out.format("</svg>%n").toString();
    }
  }

  private static int toPixelX(int index, List<Integer> xValues) {
    return LEFT + (WIDTH - LEFT - 25) * index / (xValues.size() - 1);
  }

  private static int toPixelY(double value, int maxValue) {
    return (int) Math.round(BOTTOM - (BOTTOM - TOP) * value / maxValue);
  }

  private static void writeText(Formatter out, int x, int y, String color, Object label) {
    out.format("<text x='%d' y='%d' fill='%s'>%s</text>%n", x, y, color, label);
  }
}
