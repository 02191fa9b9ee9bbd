/** Runs whose configs differ only in these keys are repetitions of one setting. */
const REPETITION_KEYS = ["seed", "policy"];
const GRID_POINT_COUNT = 100;

/** Returns the config of `run`, with the values that `control set` has changed. */
function getConfig(run) {
  return { ...run.config, ...run.overrides };
}

function hasConfig(run) {
  return Object.keys(run.config ?? {}).length > 0;
}

function listConfigKeys(runs) {
  return [...new Set(runs.flatMap((run) => Object.keys(getConfig(run))))];
}

function findDifferingKeys(runs) {
  const configs = runs.filter(hasConfig).map(getConfig);
  return listConfigKeys(runs).filter((key) => new Set(configs.map((config) => config[key])).size > 1);
}

/**
 * Returns the keys that distinguish the settings. A key that only some runs have, such as one of another algorithm,
 * is omitted unless it is needed to tell two settings apart.
 */
function findSettingKeys(runs) {
  const configs = runs.filter(hasConfig).map(getConfig);
  const countSettings = (keys) => new Set(configs.map((config) => JSON.stringify(keys.map((key) => config[key])))).size;
  const differing = findDifferingKeys(runs).filter((key) => !REPETITION_KEYS.includes(key));
  const selected = differing.filter((key) => configs.every((config) => key in config));
  for (const key of differing) {
    if (countSettings([...selected, key]) > countSettings(selected)) selected.push(key);
  }
  return selected;
}

/** Returns the last segment of `key`, unless another of `keys` has the same one. */
function abbreviateKey(key, keys) {
  const getLastSegment = (name) => name.match(/[^.]*(\.\d+)*$/)[0];
  return keys.filter((other) => getLastSegment(other) === getLastSegment(key)).length > 1 ? key : getLastSegment(key);
}

/** Returns one {name, runs} for each setting. A run without a config is a setting of its own. */
function groupBySetting(runs) {
  const keys = findSettingKeys(runs);
  const getName = (run) =>
    hasConfig(run)
      ? keys.map((key) => `${abbreviateKey(key, keys)}=${getConfig(run)[key] ?? "unset"}`).join(", ") || "all seeds"
      : run.name;
  return [...Map.groupBy(runs, getName)].map(([name, members]) => ({ name, runs: members }));
}

function countSeeds(runs) {
  return new Set(runs.map((run) => run.config?.seed)).size;
}

/** Ignores missing values. The standard deviation is that of a sample, and is null for one value. */
function computeStatistics(optionalValues) {
  const values = optionalValues.filter(Number.isFinite);
  const count = values.length;
  if (!count) return { count };
  const mean = values.reduce((sum, value) => sum + value, 0) / count;
  const squaredError = values.reduce((sum, value) => sum + (value - mean) ** 2, 0);
  const deviation = count > 1 ? Math.sqrt(squaredError / (count - 1)) : null;
  return { count, mean, deviation, min: Math.min(...values), max: Math.max(...values) };
}

/** Interpolates linearly. Returns null outside the curve. */
function interpolateCurve([xs, ys], x) {
  const index = xs.findIndex((candidate) => candidate >= x);
  if (xs[index] === x) return ys[index];
  if (index <= 0) return null;
  return ys[index - 1] + ((ys[index] - ys[index - 1]) * (x - xs[index - 1])) / (xs[index] - xs[index - 1]);
}

/** Returns the columns x, mean, mean - SD and mean + SD. Each point covers the curves that include its x. */
function aggregateCurves(curves) {
  const endpoints = curves.flatMap(([xs]) => [xs[0], xs.at(-1)]);
  const [start, end] = [Math.min(...endpoints), Math.max(...endpoints)];
  const grid = Array.from({ length: GRID_POINT_COUNT }, (_, i) => start + ((end - start) * i) / GRID_POINT_COUNT);
  const points = [...new Set([...grid, ...endpoints])]
    .sort((a, b) => a - b)
    .map((x) => ({ x, ...computeStatistics(curves.map((curve) => interpolateCurve(curve, x))) }))
    .filter((point) => point.count);
  return [
    points.map((point) => point.x),
    ...[0, -1, 1].map((sign) => points.map((point) => point.mean + sign * (point.deviation ?? 0))),
  ];
}

function hasSeveralSeeds(runs) {
  return groupBySetting(runs).some((group) => countSeeds(group.runs) > 1);
}
