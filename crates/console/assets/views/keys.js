// The list of keys, beside the value of one.

import { get } from "../api.js";
import { databaseField, filters, heading, otherDatabases, searchField } from "../controls.js";
import { countdown } from "../countdown.js";
import { card, counted, empty, h, literal, show, size, typeBadge, typeName } from "../dom.js";
import { live } from "../live.js";
import { address, amended, follow, place } from "../place.js";
import { pulse } from "../pulse.js";
import { valuePanel } from "./value.js";

/** Up to this many batches are loaded again on a reload. */
const MAX_RESTORED_BATCHES = 50;
const isStacked = () => matchMedia("(max-width: 860px)").matches;

/** The parameters that say which keys are listed. */
const searchOf = ({ db = "0", pattern = "", type = "" }) => ({ db, pattern, type });

function row(key, search, batches) {
  const href = address("keys", {
    ...search,
    batches: batches > 1 ? batches : null,
    name: key.name,
  });
  const isCurrent = key.name === place()[1].name;
  return h(
    "a.key",
    { href, "data-key": key.name, "aria-current": isCurrent && "true" },
    h("span", {}, typeBadge(key.type)),
    literal(key.name),
    h("small", { title: "TTL" }, key.deadline != null && countdown(key.deadline)),
    h("small.size", { title: "Memory" }, key.bytes != null && size(key.bytes)),
  );
}

function nothing({ db, pattern, type }) {
  const hint =
    pattern || type
      ? "None matches. Try a pattern such as user:*."
      : "This user can see none in this database.";
  return empty("No keys", hint, " ", otherDatabases("keys", db));
}

function keyList(search, batches, signal) {
  const start = () => ({ keys: new Map(), cursor: "0", batches: 0 });
  let [listed, wanted, comebacks] = [start(), batches, pulse.comebacks];

  /** A short list is kept current. A longer one would move under the pointer, and cost more. */
  const isShort = () => listed.batches === 1 && !listed.cursor;

  async function load() {
    // A cursor means nothing to a server that has restarted, and its keys may be others.
    const seen = pulse.comebacks;
    const next = comebacks !== seen || isShort() ? start() : listed;
    while (next.cursor && next.batches < wanted) {
      const batch = await get("keys", { ...search, cursor: next.cursor }, signal);
      for (const key of batch.keys) {
        next.keys.set(key.name, { ...key, deadline: key.ttl_ms && Date.now() + key.ttl_ms });
      }
      Object.assign(next, { cursor: batch.cursor, batches: next.batches + 1 });
    }
    [listed, comebacks] = [next, seen];
  }

  function more() {
    wanted = listed.batches + 1;
    history.replaceState(null, "", amended({ batches: wanted }));
    list.refresh();
  }

  async function draw() {
    await load();
    const { keys, cursor } = listed;
    if (keys.size === 0 && !cursor) return nothing(search);
    const total = h("span.muted", {}, counted(keys.size, "key"), cursor && " so far");
    return [
      h(
        "div.keys",
        { "data-key": "keys" },
        [...keys.values()].map((key) => row(key, search, wanted)),
      ),
      h("footer", {}, total, cursor && h("button", { onclick: more }, "Load more")),
    ];
  }

  const list = live(signal, draw, {
    period: () => (isShort() ? 2000 : null),
    frame: (it) => it,
  });
  return list;
}

export function keys(parameters, signal) {
  const search = searchOf(parameters);
  const batches = Math.min(Math.max(1, Number(parameters.batches) || 1), MAX_RESTORED_BATCHES);
  const [list, detail] = [keyList(search, batches, signal), h("section.card.value")];
  let closing = new AbortController();

  function open(parameters) {
    closing.abort();
    closing = new AbortController();
    for (const link of list.querySelectorAll(".key")) {
      link.ariaCurrent = link.dataset.key === parameters.name ? "true" : null;
    }
    if (parameters.name == null)
      return show(detail, empty("Choose a key", "Its value is shown here."));
    show(
      detail,
      valuePanel({ ...parameters, db: search.db }, AbortSignal.any([signal, closing.signal])),
    );
    // On a narrow screen the value lies below the list, where a tap would seem to do nothing.
    if (isStacked()) requestAnimationFrame(() => detail.scrollIntoView());
  }

  open(parameters);
  follow(signal, (next) => {
    const isSameSearch = address("keys", searchOf(next)) === address("keys", search);
    if (isSameSearch) open(next);
    return isSameSearch;
  });
  const option = (value) =>
    h("option", { value, selected: value === search.type }, typeName(value) || "All types");
  const controls = filters(
    "keys",
    searchField("pattern", search.pattern, "Name or pattern"),
    h("select", { name: "type", "aria-label": "Type" }, ["", ...pulse.latest.types].map(option)),
    databaseField(search.db),
    h("button", {}, "Search"),
  );
  return [heading("Keys", controls), h("div.browser", {}, card(null, list), detail)];
}
