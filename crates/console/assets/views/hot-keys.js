// The keys that HOTKEYS has found to cost the most.

import { get } from "../api.js";
import { commandToRun, dateAndTime, heading } from "../controls.js";
import { bar, card, count, duration, empty, h, lifetime, literal, size, table } from "../dom.js";
import { live } from "../live.js";
import { address } from "../place.js";

const METRICS = [
  ["by-cpu-time-us", "By time", "Time", duration],
  ["by-net-bytes", "By traffic", "Bytes", size],
];

function ranking(keys, unit, format) {
  if (keys.length === 0) return empty("No keys yet", "They appear here as clients use them.");
  const columns = [
    ["Key", ([name]) => h("a", { href: address("keys", { name }) }, literal(name)), "grow"],
    ["", ([, cost]) => bar(cost, keys[0][1]), "meter extra"],
    [unit, ([, cost]) => format(cost), "number"],
  ];
  return table(columns, keys, ([name]) => name);
}

function summary(report) {
  const [state, text] = report["tracking-active"] ? ["good", "tracking"] : ["unknown", "stopped"];
  const began = dateAndTime(report["collection-start-time-unix-ms"]);
  const length = lifetime(Math.max(1, report["collection-duration-ms"]));
  const ratio = report["sample-ratio"];
  return h(
    "p.muted",
    {},
    h("span.badge", { "data-state": state }, text),
    ` From ${began}, for ${length}. `,
    ratio > 1 && `One command in ${count(ratio)} is counted.`,
  );
}

export function hotKeys(_, signal) {
  const body = live(signal, async () => {
    const { report } = await get("hotkeys", {}, signal);
    if (!report) {
      const command = commandToRun("HOTKEYS START METRICS 2 CPU NET DURATION 60");
      const advice = "The console changes nothing. To track them for a minute, run ";
      return card(null, empty("Hot keys are not being tracked", advice, command));
    }
    const cards = METRICS.filter(([field]) => report[field]).map(([field, title, unit, format]) =>
      card(title, ranking(report[field], unit, format)),
    );
    return [summary(report), h("div.columns", {}, cards)];
  });
  return [heading("Hot keys"), body];
}
