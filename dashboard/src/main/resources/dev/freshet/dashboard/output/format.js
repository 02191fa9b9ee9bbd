/** Creates an element. String children become text nodes, so no data is ever parsed as HTML. */
function createElement(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function createFormatter(options) {
  const format = new Intl.NumberFormat("en-US", options);
  return (number) => (number == null ? "–" : format.format(number));
}

const formatCount = createFormatter({ maximumFractionDigits: 0 });
const formatNumber = createFormatter({ maximumSignificantDigits: 4 });
const formatCompact = createFormatter({ notation: "compact", maximumSignificantDigits: 4 });
const formatScientific = createFormatter({ notation: "scientific", maximumSignificantDigits: 3 });

/** Formats a number compactly enough for an axis label. */
function formatAxisValue(number) {
  return number && Math.abs(number) < 0.001 ? formatScientific(number) : formatCompact(number);
}

/** Formats seconds as m:ss or h:mm:ss. */
function formatDuration(seconds) {
  if (seconds == null) return "–";
  const totalSeconds = Math.round(seconds);
  const formatTwoDigits = (part) => String(Math.floor(part) % 60).padStart(2, "0");
  return totalSeconds < 3600
    ? `${Math.floor(totalSeconds / 60)}:${formatTwoDigits(totalSeconds)}`
    : `${Math.floor(totalSeconds / 3600)}:${formatTwoDigits(totalSeconds / 60)}:${formatTwoDigits(totalSeconds)}`;
}

function formatDate(millis) {
  return new Date(millis).toLocaleString("en-US", { dateStyle: "medium", timeStyle: "short" });
}
