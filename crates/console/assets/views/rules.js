// XNOTIFY's rules, and how much waits for their consumers.

import { get } from "../api.js";
import { commandToRun, databaseField, filters, heading } from "../controls.js";
import { card, count, empty, h, literal, size, stat, table } from "../dom.js";
import { live } from "../live.js";
import { address } from "../place.js";
import { pulse } from "../pulse.js";

function totals(info) {
  const lost = Number(info.xnotify_lost_events);
  const outbox = `${size(Number(info.xnotify_outbox_bytes))} for other shards`;
  return h(
    "div.stats",
    {},
    stat("Rules", count(info.xnotify_rules), "in all databases"),
    stat("Recorded", count(info.xnotify_recorded_events), "events"),
    stat("Lost", h("span", { "data-state": lost > 0 && "bad" }, count(lost)), "events"),
    pulse.latest.mode === "cluster" && stat("Outbox", count(info.xnotify_outbox_entries), outbox),
  );
}

function backlogOf({ backlog, problem }) {
  if (problem) return h("p", { "data-state": "warn" }, problem);
  const entries = `${count(backlog.entries)} ${backlog.entries === 1 ? "entry" : "entries"}`;
  if (backlog.groups.length === 0) {
    return h("p.caption", {}, `${entries} in the stream, and no consumer group reads it.`);
  }
  const columns = [
    ["Group", (group) => literal(group.name), "grow"],
    ["Consumers", (group) => count(group.consumers), "number extra"],
    ["Unread", (group) => (group.lag == null ? "unknown" : count(group.lag)), "number"],
    ["Pending", (group) => count(group.pending), "number"],
  ];
  return [
    table(columns, backlog.groups, (group) => group.name),
    h("p.caption", {}, `${entries} in the stream.`),
  ];
}

function ruleCard(rule, db) {
  const title = h("a", { href: address("keys", { db, name: rule.stream }) }, literal(rule.stream));
  const patterns = [rule.match].flat().map((it, index) => [index > 0 && ", ", literal(it)]);
  const terms = h(
    "p.terms",
    {},
    rule.events.map((event) => [h("span.badge", {}, event), " "]),
    ["of ", patterns],
    rule.withvalue === 1 && ", with values",
    rule.maxlen != null && `, keeping ${count(rule.maxlen)}`,
  );
  return card(title, terms, backlogOf(rule));
}

export function rules({ db = "0" }, signal) {
  const body = live(signal, async () => {
    const { rules } = await get("rules", { db }, signal);
    const command = commandToRun("XNOTIFY CREATE due MATCH order:* EVENTS 1 expired");
    const none = empty("No rules here", "A rule records events in a stream. For example:", command);
    const cards = rules.map((rule) => ruleCard(rule, db));
    return [
      pulse.latest.info && totals(pulse.latest.info),
      cards.length > 0 ? h("div.columns", {}, cards) : card(null, none),
    ];
  });
  return [heading("XNOTIFY rules", filters("rules", databaseField(db))), body];
}
