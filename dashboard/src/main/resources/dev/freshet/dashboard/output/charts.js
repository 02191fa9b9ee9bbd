const COLORS = ["#2a7fd4", "#e0801f", "#2a9d6a", "#b04fc4", "#8a6d3b", "#17a2b8", "#d45087", "#7f8c1a"];
const RED = "#d9483b";
const HEIGHT = 170;
const PADDING = 28;
const AXES = {
  steps: { label: "steps", format: formatAxisValue },
  updates: { label: "updates", format: formatAxisValue },
  seconds: {
    label: "learner time",
    format: formatDuration,
    incrs: [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400, 604800, 2419200],
  },
};

/** The rendered charts, as {card, layoutKey, plot}. */
const chartsByTitle = new Map();

/** After the palette, hues advance by the golden angle, so that no two indices share a color. */
function getColor(index, opacity = 1) {
  return index < COLORS.length
    ? COLORS[index] +
        Math.round(255 * opacity)
          .toString(16)
          .padStart(2, "0")
    : `oklch(${[0.72, 0.55, 0.64][index % 3]} 0.15 ${(index * 137.508) % 360} / ${opacity})`;
}

function isHovered(plot) {
  return plot.cursor.left >= 0;
}

function createAxis(format, overrides) {
  const readThemeColor = (name) => () => getComputedStyle(document.body).getPropertyValue(name);
  return {
    stroke: readThemeColor("--text-muted"),
    grid: { stroke: readThemeColor("--border"), width: 1 },
    ticks: { show: false },
    values: (_, splits) => splits.map(format),
    ...overrides,
  };
}

/** Joined series contain nulls, so the cursor reads the nearest point of each, but none outside that series. */
function findNearestIndex(plot, series, index) {
  const [xs, values] = [plot.data[0], plot.data[series]];
  const before = values.findLastIndex((value, i) => i <= index && value != null);
  const after = values.findIndex((value, i) => i >= index && value != null);
  if (before < 0 || after < 0) return index;
  return xs[index] - xs[before] <= xs[after] - xs[index] ? before : after;
}

/** Returns a legend formatter that shows a series' last value while the chart is not hovered. */
function createLegendFormatter(format) {
  return (plot, value, series) => format(isHovered(plot) ? value : plot.data[series]?.findLast((last) => last != null));
}

/** Returns the x values of `curve`. Steps exclude demonstrations, which a run receives first. */
function getPositions(run, curve, x) {
  return x === "steps" ? curve.steps.map((steps) => Math.max(0, steps - (run.demonstrationSteps ?? 0))) : curve[x];
}

/** Returns the tables of x and y columns for one line: its values, and then its band's bounds if it has a band. */
function createLineTables(group, name, x, bandSeries) {
  const curves = group.runs
    .filter((run) => run.curves[name]?.mean.length)
    .map((run) => [getPositions(run, run.curves[name], x), run.curves[name].mean]);
  if (curves.length > 1) return [aggregateCurves(curves)];
  const band = curves.length && group.runs[0].curves[bandSeries];
  return band ? [...curves, [getPositions(group.runs[0], band, x), band.low, band.high]] : curves;
}

/** Plots series `name` for each group that has it. A single run also shows the min-max band of `bandSeries`. */
function createLineChart(groups, [title, explanation], name, x, { bandSeries, range, valueLabel = "value" } = {}) {
  const isSingleRun = groups.length === 1 && groups[0].runs.length === 1;
  const { label, format, incrs } = AXES[x];
  const [tables, bands, series] = [[], [], [{ label, value: createLegendFormatter(format) }]];
  groups.forEach((group, index) => {
    const lineTables = createLineTables(group, name, x, isSingleRun ? bandSeries : undefined);
    if (!lineTables.length) return;
    tables.push(...lineTables);
    const line = { stroke: getColor(index), width: 1.5, spanGaps: true, value: createLegendFormatter(formatNumber) };
    series.push({ ...line, label: isSingleRun ? valueLabel : group.name });
    if (lineTables.length > 1 || lineTables[0].length > 2) {
      const bound = { ...line, points: { show: false }, stroke: getColor(index, isSingleRun ? 0.6 : 0), width: 0.75 };
      const boundClass = isSingleRun ? null : "bound";
      series.push(...["episode min", "episode max"].map((label) => ({ ...bound, label, class: boundClass })));
      bands.push({
        series: [series.length - 1, series.length - 2],
        fill: getColor(index, 0.16),
      });
    }
  });
  if (!tables.length) return null;
  return {
    title,
    explanation,
    data: uPlot.join(tables),
    options: {
      scales: { x: { time: false }, y: range ? { range } : {} },
      axes: [createAxis(format, { size: 28, ...(incrs && { incrs }) }), createAxis(formatAxisValue, { size: 56 })],
      series,
      bands,
      cursor: { dataIdx: findNearestIndex, ...(!isSingleRun && { points: { show: false } }) },
      hooks: { setSeries: [toggleBandWithLine] },
    },
  };
}

function toggleBandWithLine(plot, index, { show }) {
  if (show != null && plot.series[index].class !== "bound" && plot.series[index + 1]?.class === "bound") {
    plot.setSeries(index + 1, { show });
    plot.setSeries(index + 2, { show });
  }
}

function createCharts(groups) {
  const seriesNames = groups.flatMap((group) => group.runs).flatMap((run) => Object.keys(run.curves));
  const metricNames = [...new Set([...Object.keys(METRICS), ...seriesNames.sort()])].filter(describeMetric);
  const createMetricCharts = (pattern, x) =>
    metricNames
      .filter((name) => pattern.test(name))
      .map((name) => createLineChart(groups, describeMetric(name), name, x));
  const createChart = (title, explanation, ...options) => createLineChart(groups, [title, explanation], ...options);
  const returnText = "The mean sum of rewards in the last 10 training episodes, with exploration.";
  const returnOptions = { bandSeries: "episode/return", valueLabel: "mean of 10" };
  const fromZero = { range: (_, __, max) => [0, 1.1 * max || 1] };
  return [
    createChart("Return by steps", returnText, "episode/mean_return", "steps", returnOptions),
    createChart("Return by time", returnText, "episode/mean_return", "seconds", returnOptions),
    createChart(
      "Greedy evaluation return by updates",
      "The mean return of separate episodes in which the policy does not explore.",
      "evaluation/mean_return",
      "updates",
    ),
    ...createMetricCharts(/^(episode|info)\//, "steps"),
    createChart(
      "Mean reward of decisions",
      "The mean reward of the decisions that the join has closed.",
      "decisions/mean_reward",
      "seconds",
    ),
    createChart("Stable version", TERMS["Stable version"], "rollout/stable_version", "seconds", fromZero),
    ...createMetricCharts(/^(loss|learner)\//, "updates"),
    createLagHistogram(groups),
    createChart(
      "Steps per second",
      "The rate at which the learner receives steps from the actors.",
      "rate/steps",
      "seconds",
      fromZero,
    ),
    createChart(
      "Updates per second",
      "The rate at which the learner changes the weights.",
      "rate/updates",
      "seconds",
      fromZero,
    ),
    createChart("Replay fill", "The fraction of the replay buffer's capacity that is in use.", "replay/fill", "steps", {
      range: [0, 1],
    }),
    createChart(
      "Intervention rate",
      "The fraction of the last 1,000 steps in which a person overrode the policy.",
      "steps/intervention_rate",
      "steps",
      fromZero,
    ),
  ].filter(Boolean);
}

addEventListener("resize", () => chartsByTitle.forEach(resizeToCard));

function resizeToCard({ plot, card }) {
  const width = card.clientWidth - PADDING;
  if (width !== plot.width) plot.setSize({ width, height: HEIGHT });
}

function removeChart(title) {
  const { plot, card } = chartsByTitle.get(title);
  plot.destroy();
  card.remove();
  chartsByTitle.delete(title);
}

/** Returns whether the user has zoomed in, in which case new data must not reset the scales. */
function isZoomed({ data: [xs], scales: { x } }) {
  return xs.length > 1 && (x.min > xs[0] || x.max < xs.at(-1));
}

/** Draws one line for each of `groups`, which are {name, runs}. */
function drawCharts(parent, groups) {
  const charts = createCharts(groups);
  const getLayoutKey = (chart) =>
    JSON.stringify([groups.map((group) => group.name), chart.data.length, chart.description]);
  for (const [title, existing] of chartsByTitle) {
    if (!charts.some((chart) => chart.title === title && getLayoutKey(chart) === existing.layoutKey))
      removeChart(title);
  }
  charts.forEach((chart, index) => {
    const { title, explanation, data, options } = chart;
    if (chartsByTitle.has(title)) {
      const { plot } = chartsByTitle.get(title);
      plot.setData(data, !isZoomed(plot));
    } else {
      const card = createElement(
        "section",
        {},
        createElement("h2", {}, title),
        createElement("p", { className: "explanation" }, explanation),
      );
      card.dataset.title = title;
      parent.insertBefore(card, parent.children[index] ?? null);
      chartsByTitle.set(title, {
        card,
        layoutKey: getLayoutKey(chart),
        plot: new uPlot({ width: card.clientWidth - PADDING, height: HEIGHT, ...options }, data, card),
      });
    }
    chartsByTitle.get(title).card.ariaLabel = `${title}: ${chart.description ?? `${data[0].length} points`}`;
  });
  // Adding cards can add a scroll bar, which changes the card width.
  chartsByTitle.forEach(resizeToCard);
}
