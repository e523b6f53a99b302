// Keyspace events as they happen.

import { isPassing, listen, pause } from "../api.js";
import { clock, commandToRun, databaseField, filters, heading, searchField } from "../controls.js";
import { card, counted, empty, h, literal, table } from "../dom.js";
import { failure, spinner } from "../live.js";
import { morph } from "../morph.js";
import { address } from "../place.js";
import { pulse } from "../pulse.js";

const MAX_ROWS = 200;
const [DRAW_MILLIS, RETRY_MILLIS] = [200, 1000];
const REMOVALS = ["del", "expired", "evicted", "hexpired", "sexpired", "zexpired"];

/** The title and the text for a feed that can have no events, if it is one. */
function obstacle({ setting, is_shut_out }) {
  if (is_shut_out) {
    const text = "This user may not subscribe to the kind of channel that events now come on.";
    return ["Events cannot be heard", text];
  }
  // It takes a kind of channel, and a class of events.
  if (setting == null || (/[KE]/.test(setting) && /[^KESTIV]/.test(setting))) return null;
  const command = commandToRun("CONFIG SET notify-keyspace-events KA");
  return [
    "Keyspace events are off",
    ["The console changes nothing. To turn them on, run ", command],
  ];
}

function eventTable(rows, db) {
  const badge = ({ event }) => {
    if (!event) return h("span.badge", { "data-state": "warn" }, "gap");
    return h("span.badge", { "data-state": REMOVALS.includes(event) ? "bad" : "good" }, event);
  };
  const subject = ({ event, key }) =>
    event
      ? h("a", { href: address("keys", { db, name: key }) }, literal(key))
      : h("span.muted", {}, "The feed broke off here, so events may be missing.");
  const columns = [
    ["Time", ({ time }) => `${clock(time)}.${String(time % 1000).padStart(3, "0")}`, "tight"],
    ["Event", badge, "tight"],
    ["Key", subject, "grow"],
  ];
  return table(columns, rows, (row) => row.number);
}

function picture({ state, error, rows, skipped, isPaused }, db) {
  if (rows.length === 0 && error) return card(null, failure(error));
  if (rows.length === 0 && !state) return spinner();
  const note = (key, ...text) => h("p.note", { "data-state": "warn", "data-key": key }, text);
  const blocked = state && obstacle(state);
  const setting =
    state?.setting == null
      ? "Events need notify-keyspace-events to be set."
      : ["notify-keyspace-events is ", literal(state.setting), "."];
  if (rows.length === 0) {
    return card(
      null,
      empty(...(blocked ?? ["Listening", "Events appear here as they happen. ", setting])),
    );
  }
  return [
    error &&
      note(
        "error",
        isPassing(error) ? "The feed has broken off, and goes on by itself." : error.message,
      ),
    !error && blocked && note("blocked", h("strong", {}, blocked[0]), ". ", blocked[1]),
    skipped > 0 &&
      note(
        "skipped",
        `${counted(skipped, "event")} came too fast to be shown. A pattern narrows them down.`,
      ),
    isPaused && note("paused", "Paused. Resume shows what has come meanwhile."),
    card(
      null,
      eventTable(rows, db),
      h("p.caption", {}, `The latest ${MAX_ROWS} are kept. `, setting),
    ),
  ];
}

const clusterNote = () =>
  h(
    "p.note.scope",
    {},
    h("strong", {}, "This view covers one node of the cluster"),
    ", unless its cluster-keyspace-events is all.",
  );

export function events({ db = "0", pattern = "" }, signal) {
  const body = h("div.stack", {}, spinner());
  const feed = { state: null, error: null, rows: [], skipped: 0 };
  let [frozenRows, received, isDue] = [null, 0, false];

  function add(row) {
    feed.rows = [{ ...row, number: received++ }, ...feed.rows].slice(0, MAX_ROWS);
  }

  /** Returns when the server wants the feed to be opened anew, for another kind of channel. */
  async function read() {
    for await (const message of listen("events", { db, pattern }, signal)) {
      if (message.renew) return;
      if (message.listening) Object.assign(feed, { state: message, error: null });
      else if (message.skipped) feed.skipped += message.skipped;
      else add(message);
      isDue = true;
    }
  }

  async function keepReading() {
    while (!signal.aborted) {
      try {
        await read();
      } catch (error) {
        if (feed.state && !feed.error) add({ time: Date.now() });
        [feed.error, isDue] = [error, true];
        if (!isPassing(error)) return;
        await pause(RETRY_MILLIS);
      }
    }
  }

  function draw() {
    const shown = { ...feed, rows: frozenRows ?? feed.rows, isPaused: frozenRows != null };
    if (isDue) morph(body, picture(shown, db));
    isDue = false;
  }

  const timer = setInterval(draw, DRAW_MILLIS);
  signal.addEventListener("abort", () => clearInterval(timer));
  keepReading();

  const onclick = ({ target }) => {
    [frozenRows, isDue] = [frozenRows ? null : feed.rows, true];
    target.textContent = frozenRows ? "Resume" : "Pause";
  };
  const controls = filters(
    "events",
    searchField("pattern", pattern, "Pattern, such as order:*"),
    databaseField(db),
    h("button", {}, "Listen"),
    h("button", { type: "button", onclick }, "Pause"),
  );
  return [heading("Events", controls), pulse.latest.mode === "cluster" && clusterNote(), body];
}
