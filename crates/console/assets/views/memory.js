// Runs the analyser over a database.

import { databasesOf, listen } from "../api.js";
import { clock, databaseField, filters, heading, otherDatabases } from "../controls.js";
import { bar, card, count, counted, empty, h, show } from "../dom.js";
import { live, pulsing } from "../live.js";
import { address } from "../place.js";
import { pulse } from "../pulse.js";
import { reportCards } from "../report.js";

/** By how much the number of keys may change before a report counts as outdated. */
const TOLERANCE = 0.1;
const QUICK_MILLIS = 1000;

/** The last analysis of each database: its report, its time, how long it took, and INFO's count. */
const analyses = new Map();

/** Null for a user without INFO. */
function keysIn(db) {
  if (!pulse.latest.info) return null;
  return Number(databasesOf(pulse.latest.info).find(([number]) => number === db)?.[1].keys ?? 0);
}

const hasChanged = ({ expected }, db) =>
  keysIn(db) != null && Math.abs(keysIn(db) - expected) > expected * TOLERANCE;

/** A report without keys is renewed by itself, as it has nothing that the user could be reading. */
function isOutdated(analysis, db) {
  if (!analysis) return true;
  if (analysis.report.keys > 0) return false;
  return keysIn(db) == null ? analysis.millis < QUICK_MILLIS : hasChanged(analysis, db);
}

function progress({ seen, expected }) {
  const text = expected ? `${count(seen)} of ${counted(expected, "key")}` : counted(seen, "key");
  const state = [
    h("strong", {}, "Analysing…"),
    expected > 0 && bar(seen, Math.max(seen, expected)),
  ];
  return card(null, h("div.state", { role: "status" }, state, h("p", {}, text)));
}

async function analyse(db, signal, meter) {
  const began = Date.now();
  try {
    for await (const message of listen("analysis", { db }, signal)) {
      const { report, expected } = message;
      if (report)
        return { report, expected: expected ?? 0, time: Date.now(), millis: Date.now() - began };
      show(meter, progress(message));
    }
  } finally {
    show(meter);
  }
}

/** A prefix that does not end with the separator is a whole name, with `*` for its ids. */
const patternOf = (prefix) => (prefix.endsWith(":") ? `${prefix}*` : prefix);

function picture({ report, time }, db, zoom) {
  if (report.keys === 0) {
    const notes = report.notes.map((note) => h("p.note", {}, note));
    const text = keysIn(db) === 0 ? "It is analysed once it has some." : "This user can see none.";
    return [notes, card(null, empty(`No keys in database ${db}`, text))];
  }
  const links = {
    zoom,
    toKey: ({ name }) => address("keys", { db, name }),
    toKeysOf: (prefix) => address("keys", { db, pattern: patternOf(prefix) }),
    toZoom: (prefix) => address("memory", { db, prefix }),
  };
  // A report never changes, so a refresh leaves it as it is.
  const cards = h("div.stack", { "data-key": time }, reportCards(report, links));
  return Object.assign(cards, { onmorph: () => {} });
}

export function memory({ db = "0", prefix }, signal) {
  const [meter, age] = [h("div.stack.progress"), h("span.muted")];
  const draw = async () => {
    if (isOutdated(analyses.get(db), db)) analyses.set(db, await analyse(db, signal, meter));
    show(age, `As of ${clock(analyses.get(db).time)}`);
    return picture(analyses.get(db), db, prefix);
  };
  const body = live(signal, draw, { period: () => (analyses.get(db)?.report.keys ? null : 1000) });
  const remarks = pulsing(signal, () => {
    const [analysis, others] = [analyses.get(db), otherDatabases("memory", db)];
    const change = () =>
      `This database now has ${counted(keysIn(db), "key")}, and had ${count(analysis.expected)} when it was analysed.`;
    return [
      analysis?.report.keys > 0 &&
        hasChanged(analysis, db) &&
        h("p.note", { "data-state": "warn" }, change()),
      others && h("p.note", {}, others),
    ];
  });
  const forget = () => {
    analyses.delete(db);
  };
  const again = h("button", { onclick: forget }, "Analyse again");
  return [
    heading("Memory", filters("memory", age, databaseField(db), again)),
    remarks,
    meter,
    body,
  ];
}
