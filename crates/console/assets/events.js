// Keyspace events as they happen.

import {
  address,
  clock,
  databaseField,
  filters,
  heading,
  listen,
  load,
  searchField,
  spinner,
} from "./api.js";
import { card, counted, empty, h, literal, show, table } from "./dom.js";

const MAX_ROWS = 200;
const REMOVALS = ["del", "expired", "evicted", "hexpired"];

function waiting(setting) {
  const command = h("code.mono", {}, "CONFIG SET notify-keyspace-events KA");
  if (setting != null && !(/[KE]/.test(setting) && /[^KE]/.test(setting))) {
    return empty(
      "Keyspace events are off",
      "The console changes nothing. To turn them on, run ",
      command,
    );
  }
  const hint = setting == null && " They need notify-keyspace-events to be set.";
  return empty("Listening", "Events appear here as they happen.", hint);
}

export function events({ db = "0", pattern = "" }, signal) {
  const body = h("div.stack", {}, spinner());
  let [rows, skipped, isPaused, isDue] = [[], 0, false, false];
  const badge = ({ event }) =>
    h("span.badge", { "data-state": REMOVALS.includes(event) ? "bad" : "good" }, event);
  const columns = [
    ["Time", ({ time }) => `${clock(time)}.${String(time % 1000).padStart(3, "0")}`, "tight"],
    ["Event", badge, "tight"],
    [
      "Key",
      ({ key }) => h("a", { href: address("keys", { db, name: key }) }, literal(key)),
      "grow",
    ],
  ];

  function draw() {
    if (isDue && !isPaused) {
      const text = `${counted(skipped, "event")} came too fast to be shown. A pattern narrows them down.`;
      show(body, skipped > 0 && h("p.note", {}, text), card(null, table(columns, rows)));
      isDue = false;
    }
  }

  const timer = setInterval(draw, 250);
  load(body, signal, async () => {
    try {
      for await (const message of listen("events", { db, pattern }, signal)) {
        if (message.listening) {
          show(body, card(null, waiting(message.setting)));
        } else {
          rows = [message, ...rows].slice(0, MAX_ROWS);
          [skipped, isDue] = [skipped + message.skipped, true];
        }
      }
    } finally {
      clearInterval(timer);
    }
    return card(null, empty("The feed has ended", "The server has closed the connection."));
  });

  const onclick = ({ target }) => {
    isPaused = !isPaused;
    target.textContent = isPaused ? "Resume" : "Pause";
  };
  const controls = filters(
    "events",
    searchField("pattern", pattern, "Pattern, such as order:*"),
    databaseField(db),
    h("button", {}, "Listen"),
    h("button", { type: "button", onclick }, "Pause"),
  );
  return [heading("Events", controls), body];
}
