const ADMISSION_COUNTERS = [
  ["received", "Received"],
  ["admitted", "Admitted"],
  ["stale", "Stale"],
  ["duplicate", "Duplicate"],
  ["invalid", "Invalid"],
];

/** Counters that are shown only if some run has a nonzero value. */
const OPTIONAL_COUNTERS = [
  ["demonstrations", "Demonstrations"],
  ["expired", "Expired"],
  ["overflowed", "Overflowed"],
  ["missing", "Missing"],
  ["undecodable", "Undecodable records"],
  ["unknownPolicy", "Unknown policy"],
  ["lost", "Lost records"],
];

const MAX_LISTED_VALUES = 6;
const [NUMBER, PROSE] = ["number", "prose"];

/** Each column is [heading, function from row to cell content, optional class]. Only headings and PROSE cells wrap. */
function createTable(columns, rows, emptyMessage) {
  if (!rows.length) return createElement("p", { className: "empty" }, emptyMessage);
  const createRow = (tag, getContent, className) =>
    createElement(
      "tr",
      { className },
      ...columns.map((column) => createElement(tag, { className: column[2] ?? "" }, getContent(column))),
    );
  return createElement(
    "table",
    { className: "figures" },
    createRow("th", ([heading]) => createTerm(heading), ""),
    ...rows.map((row) => createRow("td", ([, getContent]) => getContent(row), row.mark ?? "")),
  );
}

/** Shows one run as labeled values, and several as a table. Values that no run has are omitted. */
function createSummary(runs) {
  const formatTarget = (run) =>
    run.target == null ? "–" : `${formatNumber(run.target)}, ${run.solved ? "met" : "not met"}`;
  const columns = [
    ["Seed", (run) => run.config?.seed ?? "–", NUMBER],
    ["Mean return", (run) => formatNumber(run.meanReturn), NUMBER],
    ["Evaluation return", (run) => formatNumber(run.evaluationReturn), NUMBER],
    ["Target", formatTarget, NUMBER],
    ["Episodes", (run) => formatCount(run.episodes), NUMBER],
    ["Steps", (run) => formatCount(run.envSteps ?? run.ledger.received), NUMBER],
    ["Updates", (run) => formatCount(run.updates), NUMBER],
    ["Time", (run) => formatDuration(run.wallSeconds), NUMBER],
    ["Learner time", (run) => formatDuration(run.seconds), NUMBER],
    ["Started", (run) => formatDate(run.started ?? run.reported - 1000 * run.seconds)],
    ["Replay", (run) => `${formatCount(run.replaySize)} of ${formatCount(run.replayCapacity)}`, NUMBER],
    ["Device", (run) => run.device],
  ].filter(([, getText]) => runs.some((run) => getText(run) !== "–"));
  if (runs.length > 1) {
    const createState = (run) => createElement("span", { className: run.state }, run.state);
    return createTable(
      [["Run", (run) => run.name], ["State", createState], ...columns, ["Bottleneck", (run) => run.limit]],
      runs,
    );
  }
  return createElement(
    "dl",
    {},
    ...columns.map(([label, getText]) =>
      createElement("div", {}, createElement("dt", {}, createTerm(label)), createElement("dd", {}, getText(runs[0]))),
    ),
  );
}

/** Shows the final returns of each setting's finished runs. */
function createSettingTable(runs) {
  const getFinishedRuns = (group) => group.runs.filter((run) => run.state === "finished");
  const formatSeeds = (group) => {
    const [finished, seedCount] = [getFinishedRuns(group), countSeeds(getFinishedRuns(group))];
    const repeated = finished.length > seedCount ? ` in ${finished.length} runs` : "";
    const unfinishedCount = group.runs.length - finished.length;
    return `${seedCount}${repeated}${unfinishedCount ? ` (+${unfinishedCount} unfinished)` : ""}`;
  };
  const createReturnColumns = (label, getReturn) => {
    const getStatistics = (group) => computeStatistics(getFinishedRuns(group).map(getReturn));
    const formatMean = ({ mean, deviation }) =>
      formatNumber(mean) + (deviation == null ? "" : ` ± ${formatNumber(deviation)}`);
    const formatRange = ({ count, min, max }) => (count > 1 ? `${formatNumber(min)} to ${formatNumber(max)}` : "–");
    return [
      [label, (group) => formatMean(getStatistics(group)), NUMBER],
      ["Range", (group) => formatRange(getStatistics(group)), NUMBER],
    ];
  };
  const keys = findSettingKeys(runs);
  const groups = groupBySetting(runs);
  const createSwatch = (group) => {
    const swatch = createElement("span", { className: "swatch" });
    swatch.style.background = getColor(groups.indexOf(group));
    return swatch;
  };
  // The history files of the first release lack trainingReturn.
  const getTrainingReturn = (run) =>
    "trainingReturn" in run ? run.trainingReturn : run.curves["episode/mean_return"]?.mean.at(-1);
  return createTable(
    [
      ...(isGroupedBySetting(runs) ? [["", createSwatch]] : []),
      ...keys.map((key) => [abbreviateKey(key, keys), (group) => getConfig(group.runs[0])[key] ?? "unset", "value"]),
      ["Seeds", formatSeeds, NUMBER],
      ...createReturnColumns("Evaluation return", (run) => run.evaluationReturn),
      ...createReturnColumns("Training return", getTrainingReturn),
    ],
    groups,
  );
}

/** Lists every config key. For a key that differs between runs, it lists each distinct value. */
function createConfigTable(runs) {
  const differingKeys = findDifferingKeys(runs);
  const formatValues = (key) => {
    const values = [...new Set(runs.filter(hasConfig).map((run) => getConfig(run)[key] ?? "unset"))];
    return values.length > MAX_LISTED_VALUES ? `${values.length} values` : values.join(" | ");
  };
  const formatValue = (key) =>
    (runs.length === 1 ? getConfig(runs[0])[key] : formatValues(key)) +
    (runs.some((run) => run.overrides?.[key] != null) ? " (changed by “control set”)" : "");
  return createTable(
    [
      ["Key", ({ key }) => key],
      ["Value", ({ key }) => formatValue(key), PROSE],
    ],
    [...new Set([...differingKeys, ...listConfigKeys(runs)])].map((key) => ({
      key,
      mark: differingKeys.includes(key) ? "differs" : "",
    })),
    "The config is not available. “freshet dashboard --out DIR” and reports read it from the run directory.",
  );
}

function createRolloutTable(runs) {
  const formatCandidate = ({ candidate_version, screening }) =>
    candidate_version == null ? "–" : `${formatCount(candidate_version)}${screening ? ", in screening" : ""}`;
  const formatArm = (mean, samples) => (samples ? `${formatNumber(mean)} of ${formatCount(samples)}` : "–");
  return createTable(
    [
      [runs.length > 1 ? "Run" : "Policy", (row) => row.name],
      ["Stable version", (row) => formatCount(row.stable_version), NUMBER],
      ["Candidate", formatCandidate, NUMBER],
      ["Stable mean", (row) => formatArm(row.stable_mean, row.stable_samples), NUMBER],
      ["Candidate mean", (row) => formatArm(row.candidate_mean, row.candidate_samples), NUMBER],
      ["Promoted", (row) => formatCount(row.promotions), NUMBER],
      ["Rejected", (row) => formatCount(row.rejections), NUMBER],
      ["Inconclusive", (row) => formatCount(row.inconclusive), NUMBER],
      ["Rollbacks", (row) => formatCount(row.rollbacks), NUMBER],
    ],
    runs.filter((run) => run.rollout).map((run) => ({ ...run.rollout, name: run.name })),
  );
}

function createCounterTable(runs) {
  const joinKeys = Object.keys(runs.find((run) => run.join)?.join ?? {}).filter((key) => key !== "mean_reward");
  const getCount = (run, key) => (key === "demonstrations" ? run.demonstrationSteps : run.ledger[key]);
  const counters = [
    ...ADMISSION_COUNTERS,
    ...OPTIONAL_COUNTERS.filter(([key]) => runs.some((run) => getCount(run, key))),
  ]
    .map(([key, label]) => [label, (run) => formatCount(getCount(run, key)), NUMBER])
    .concat(joinKeys.map((key) => [`Join: ${key}`, (run) => formatCount(run.join?.[key]), NUMBER]));
  if (runs.length > 1) return createTable([["Run", (run) => run.name], ...counters], runs);
  return createTable(
    [
      ["", ([label]) => createTerm(label)],
      ["Count", ([, getText]) => getText(runs[0]), NUMBER],
    ],
    counters,
  );
}

/** Concatenates each run's `listKey` array into one table, with a run column if there are several runs. */
function createListTable(runs, listKey, columns, emptyMessage) {
  const rows = runs.flatMap((run) => run[listKey].map((row) => ({ ...row, run: run.name })));
  rows.sort((a, b) => Boolean(b.mark) - Boolean(a.mark));
  return createTable(runs.length > 1 ? [["Run", (row) => row.run], ...columns] : columns, rows, emptyMessage);
}

function createActorTable(runs) {
  const columns = [
    ["Actor", (actor) => actor.name],
    ["Status", (actor) => actor.mark],
    ["Steps/s", (actor) => (actor.rate < 10 ? actor.rate.toFixed(1) : formatCount(actor.rate)), NUMBER],
    ["Lag", (actor) => formatCount(actor.lag), NUMBER],
    ["Idle", (actor) => formatDuration(actor.silence), NUMBER],
  ];
  return createListTable(runs, "actors", columns, "No actor has sent steps.");
}

function createDeadLetterTable(runs) {
  const columns = [
    ["Record", (deadLetter) => deadLetter.place],
    ["Reason", (deadLetter) => deadLetter.reason, PROSE],
  ];
  return createListTable(runs, "letters", columns, "No record has been rejected.");
}
