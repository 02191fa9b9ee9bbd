const getElement = (id) => document.getElementById(id);
const initialState = JSON.parse(getElement("given").textContent);

/** The most recent state received from the server. */
let latestState = initialState;
const RETRY_DELAY_MILLIS = 1000;

/** Returns whether the charts show one line for each setting, instead of one for each run. */
function isGroupedBySetting(runs) {
  return hasSeveralSeeds(runs) && !getElement("ungrouped").checked;
}

/** Replaces an element's children only if they differ, which preserves the user's text selection. */
function replaceContent(id, ...children) {
  const updated = getElement(id).cloneNode();
  updated.append(...children);
  if (!updated.isEqualNode(getElement(id))) getElement(id).replaceChildren(...updated.childNodes);
}

function showStatus(state, notice) {
  replaceContent("state", state);
  getElement("state").className = state;
  // The sentence describes the present, which is unknown without a connection.
  getElement("limit").hidden = ["disconnected", "outdated"].includes(state);
  replaceContent("notice", notice ?? "");
  getElement("notice").hidden = !notice;
}

function showStatusOf({ runs: [run], trouble, loading, source, jobExpected }) {
  if (trouble) {
    showStatus("disconnected", `${trouble}. This page will reconnect automatically.`);
  } else if (loading) {
    showStatus("loading", `Reading ${source}…`);
  } else if (!run && jobExpected) {
    showStatus("starting", "The job is starting. Its charts will appear here.");
  } else if (!run) {
    showStatus("empty", `No job has reported to ${source} yet. Start one with “freshet train” or “freshet submit”.`);
  } else if (run.state === "silent") {
    showStatus(
      "silent",
      `The job has not reported since ${new Date(run.reported).toLocaleString()}. It has been stopped, or is restarting.`,
    );
  } else {
    showStatus(run.state);
  }
}

/** Returns the facts about `run` that its curves do not show, as [text, whether it is a fault]. */
function listNotes(run) {
  const reported = formatDate(run.reported);
  return [
    run.state === "killed" && [
      `The run was killed or failed before it finished. It last reported on ${reported}.`,
      true,
    ],
    run.state === "running" && [`The run was still running when this report was made. Its data ends on ${reported}.`],
    run.skipped > 0 && [
      `${formatCount(run.skipped)} updates were skipped, because a loss or gradient was not finite. Check the scale of rewards and observations, and the learning rate.`,
      true,
    ],
    run.paused && run.state !== "paused" && ["Learning was paused at the last report."],
    run.pausedSeconds >= 1 && [`Learning has been paused for a total of ${formatDuration(run.pausedSeconds)}.`],
    run.pinned != null && [`Actors are pinned to version ${formatCount(run.pinned)}, until “freshet control unpin”.`],
  ].filter(Boolean);
}

function renderComparison(runs) {
  const differingKeys = findDifferingKeys(runs);
  const unknown = runs.filter((run) => !hasConfig(run)).map((run) => ` ${run.name} has no config.`);
  replaceContent(
    "differences",
    differingKeys.length ? `The configs differ in ${differingKeys.join(", ")}.` : "No config key differs.",
    ...unknown,
  );
  replaceContent("settings", createSettingTable(runs));
  getElement("grouping").hidden = !hasSeveralSeeds(runs);
}

function renderState(state) {
  const { runs, policies = [] } = state;
  latestState = state;
  document.title = [...(runs.length > 3 ? [`${runs.length} runs`] : runs.map((run) => run.name)), "Freshet"].join(
    " · ",
  );
  replaceContent(
    "policies",
    ...policies.map((name) =>
      createElement(
        "a",
        { href: `#${encodeURIComponent(name)}`, ariaCurrent: name === runs[0]?.name ? "page" : null },
        name,
      ),
    ),
  );
  document.querySelector("main").hidden = !runs.length;
  if (runs.length) {
    const isComparison = runs.length > 1;
    replaceContent("limit", isComparison ? "" : runs[0].limit);
    replaceContent("name", isComparison ? `${runs.length} runs` : runs[0].name);
    replaceContent(
      "notes",
      ...runs.flatMap((run) =>
        listNotes(run).map(([text, isFault]) =>
          createElement("p", { className: isFault ? "fault" : "" }, isComparison ? `${run.name}: ${text}` : text),
        ),
      ),
    );
    getElement("comparison").hidden = !isComparison;
    if (isComparison) renderComparison(runs);
    replaceContent("summary", createSummary(runs));
    replaceContent("config", createConfigTable(runs));
    const rolloutEvents = runs.map((run) => run.rollout?.last_event).filter(Boolean);
    getElement("canary").hidden = !runs.some((run) => run.rollout);
    replaceContent(
      "rollout",
      createRolloutTable(runs),
      ...rolloutEvents.map((text) => createElement("p", {}, `Last event: ${text}.`)),
    );
    replaceContent("ledger", createCounterTable(runs));
    replaceContent("actors", createActorTable(runs));
    replaceContent("letters", createDeadLetterTable(runs));
    replaceContent("glossary", ...createGlossaryEntries(document.querySelector("main")));
    drawCharts(
      getElement("charts"),
      isGroupedBySetting(runs) ? groupBySetting(runs) : runs.map((run) => ({ name: run.name, runs: [run] })),
    );
  }
}

/** Shows a state from the server, unless another process has taken the port and serves a different run. */
function receiveState(state) {
  const [shownRun, run] = [latestState.runs?.[0], state.runs[0]];
  const isOtherServer = shownRun && state.serverId !== latestState.serverId;
  if (isOtherServer && (state.loading || run?.name !== shownRun.name || run.started !== shownRun.started)) {
    showStatus(
      shownRun.state === "finished" ? "finished" : "outdated",
      "Another process now serves this address. This page keeps the earlier run; reload it to see the new one.",
    );
    return;
  }
  latestState = state;
  showStatusOf(state);
  if (!document.hidden) renderState(state);
}

/** Resolves to the state of the policy in the URL fragment, or to null if the request fails. */
function fetchState(path) {
  return fetch(`${path}?${location.hash.slice(1)}`, { cache: "no-store" })
    .then((response) => (response.ok ? response.json() : null))
    .catch(() => null);
}

/** The server paces these requests, because browsers delay the timers of hidden tabs by up to a minute. */
async function pollStates() {
  for (let request = fetchState("states"); ; ) {
    const state = await request;
    request =
      state && !state.closing
        ? fetchState("states/next")
        : new Promise((resolve) => setTimeout(resolve, RETRY_DELAY_MILLIS)).then(() => fetchState("states"));
    if (state) {
      receiveState(state);
    } else if (latestState.runs?.[0]?.state === "finished") {
      showStatus("finished");
    } else {
      showStatus(
        "disconnected",
        "Freshet is not answering, so it may have been killed, and this data may be outdated. This page will reconnect automatically.",
      );
    }
  }
}

/** Appends a player for each run that has a video. */
function renderVideos(runs) {
  for (const { name, video } of runs.filter((run) => run.video)) {
    const player = createElement("video", { src: `data:video/mp4;base64,${video.mp4}`, controls: true, loop: true });
    const caption = createElement("figcaption", {}, `${name}, version ${video.version}`);
    getElement("videos").append(createElement("figure", {}, player, caption));
    getElement("videos").hidden = false;
  }
}

if (initialState.live) {
  if (initialState.flink) Object.assign(getElement("flink"), { href: initialState.flink, hidden: false });
  showStatus("loading");
  document.addEventListener("visibilitychange", () => latestState.runs && renderState(latestState));
  pollStates();
} else {
  const { runs } = initialState;
  showStatus(runs.length === 1 ? runs[0].state : "report");
  getElement("ungrouped").addEventListener("change", () => renderState(initialState));
  renderVideos(runs);
  renderState(initialState);
}
