// Runs the analyser over a database.

import { address, clock, databaseField, filters, heading, listen, load } from "./api.js";
import { bar, card, count, counted, h, show } from "./dom.js";
import { reportCards } from "./report.js";

/** The last report of each database, with its time. */
const reports = new Map();

function progress({ seen, expected }) {
  const text = expected ? `${count(seen)} of ${counted(expected, "key")}` : counted(seen, "key");
  const state = [
    h("strong", {}, "Analysing…"),
    expected > 0 && bar(seen, Math.max(seen, expected)),
  ];
  return card(null, h("div.state", { role: "status" }, state, h("p", {}, text)));
}

export function memory({ db = "0" }, signal) {
  const [body, age] = [h("div.stack"), h("span.muted")];
  load(body, signal, async () => {
    if (!reports.has(db)) {
      show(body, progress({ seen: 0 }));
      for await (const message of listen("analysis", { db }, signal)) {
        if (message.report) reports.set(db, [message.report, Date.now()]);
        else show(body, progress(message));
      }
    }
    const [report, time] = reports.get(db);
    show(age, `As of ${clock(time)}`);
    return reportCards(report, ({ name }) => address("keys", { db, name }));
  });
  const again = h("button", { onclick: () => reports.delete(db) }, "Analyse again");
  return [heading("Memory", filters("memory", age, databaseField(db), again)), body];
}
