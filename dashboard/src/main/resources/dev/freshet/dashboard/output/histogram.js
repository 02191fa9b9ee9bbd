function sumValues(values) {
  return values.reduce((sum, value) => sum + (value ?? 0), 0);
}

/** Bin 0 holds lag 0, and bin n starts at lag 2^(n-1). */
function getBinStartLag(bin) {
  return bin === 0 ? 0 : 2 ** (bin - 1);
}

/** Returns the x position, in fractional bins, of the first lag above `limit`. */
function getLimitPosition(limit) {
  const bin = Math.floor(Math.log2(limit + 1)) + 1;
  return bin + (limit + 1) / getBinStartLag(bin) - 1;
}

function drawLimits(plot, limits) {
  const { ctx, bbox } = plot;
  ctx.save();
  ctx.strokeStyle = ctx.fillStyle = RED;
  ctx.lineWidth = uPlot.pxRatio;
  ctx.setLineDash([4 * uPlot.pxRatio, 3 * uPlot.pxRatio]);
  ctx.textBaseline = "top";
  limits.forEach((limit, row) => {
    const x = plot.valToPos(getLimitPosition(limit), "x", true);
    const alignRight = x > bbox.left + bbox.width / 2;
    ctx.stroke(new Path2D(`M${x} ${bbox.top}v${bbox.height}`));
    ctx.textAlign = alignRight ? "right" : "left";
    ctx.fillText(` limit ${formatCount(limit)} `, x, bbox.top + 14 * row * uPlot.pxRatio);
  });
  ctx.restore();
}

function createLagHistogram(groups) {
  const runs = groups.flatMap((group) => group.runs);
  const limits = [...new Set(runs.map((run) => run.lags.limit))].filter((limit) => limit != null);
  const usedBinCount = Math.max(...runs.map((run) => run.lags.admitted.length));
  if (!usedBinCount) return null;
  const bins = [
    ...Array(Math.max(4, usedBinCount, ...limits.map((limit) => Math.ceil(getLimitPosition(limit) + 0.5))) + 1).keys(),
  ];
  const computePercentages = (group, ...kinds) => {
    const listHistograms = (names) => group.runs.flatMap((run) => names.map((name) => run.lags[name]));
    const total = sumValues(listHistograms(["admitted", "stale"]).flat()) || 1;
    return bins.map((bin) => (100 * sumValues(listHistograms(kinds).map((counts) => counts[bin]))) / total || null);
  };
  const formatPercent = (value) => (value == null ? "–" : `${formatNumber(value)}%`);
  const createBarSeries = (label, stroke, fill) => ({
    label,
    stroke,
    fill,
    width: 1,
    paths: uPlot.paths.bars({ align: 1, size: [1, Infinity] }),
    points: { show: false },
    value: (plot, value, series) => formatPercent(isHovered(plot) ? value : sumValues(plot.data[series])),
  });
  const series = groups.map((group, i) =>
    createBarSeries(runs.length > 1 ? group.name : "all", getColor(i), getColor(i, groups.length > 1 ? 0.12 : 0.6)),
  );
  const data = groups.map((group) => computePercentages(group, "admitted", "stale"));
  if (groups.length === 1) {
    series.push(createBarSeries("stale", RED, RED));
    data.push(computePercentages(groups[0], "stale"));
  }
  return {
    title: "Steps by lag, in versions",
    explanation:
      "How many versions old each step's weights were on arrival. Steps past the limit are dropped as stale.",
    description: limits.length ? `limit ${limits.join(", ")}` : "no limit",
    data: [bins, ...data],
    options: {
      scales: {
        x: { time: false, range: (plot) => [0, plot.data[0].length - 1] },
        y: { range: (_, __, max) => [0, 1.2 * max || 100] },
      },
      axes: [
        createAxis((bin) => formatCount(getBinStartLag(bin)), { size: 28, space: 40, incrs: [1, 2, 4, 8] }),
        createAxis(formatPercent, { size: 56 }),
      ],
      series: [{ label: "lag from", value: (_, bin) => formatCount(getBinStartLag(bin ?? 0)) }, ...series],
      cursor: { drag: { x: false }, dataIdx: (plot) => Math.max(0, Math.floor(plot.posToVal(plot.cursor.left, "x"))) },
      hooks: { draw: [(plot) => drawLimits(plot, limits)] },
    },
  };
}
