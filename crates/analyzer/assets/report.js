// Draws an analysis.

import { clusterCard } from "./cluster.js";
import {
  bar,
  card,
  count,
  counted,
  empty,
  h,
  lifetime,
  literal,
  percent,
  size,
  stat,
  table,
  typeBadge,
} from "./dom.js";
import { treemap } from "./treemap.js";

/** Bars of `field`, which is `keys` or `bytes`. */
function groupCard(title, groups, field, label = (name) => name) {
  const most = Math.max(...groups.map((group) => group[field]));
  const columns = [
    ["", (group) => label(group.name), "tight"],
    ["", (group) => bar(group[field], most), "grow"],
    ["Keys", (group) => count(group.keys), "number"],
    ["Memory", (group) => size(group.bytes), "number"],
  ];
  const used = groups.filter((group) => group.keys > 0);
  return card(title, table(columns, used));
}

function keyTable(keys, links) {
  const name = (key) =>
    links ? h("a", { href: links.toKey(key) }, literal(key.name)) : literal(key.name);
  const length = ({ type, length }) => (type === "string" ? size(length) : count(length));
  const columns = [
    ["Key", name, "grow"],
    ["DB", (key) => key.db, "number extra"],
    ["Type", (key) => typeBadge(key.type), "tight extra"],
    ["Length", (key) => (key.length == null ? "–" : length(key)), "number extra"],
    ["TTL", (key) => lifetime(key.ttl_ms), "number extra"],
    ["Memory", (key) => size(key.bytes), "number"],
  ];
  return table(columns, keys);
}

function prefixTable(report, links) {
  const bound = (prefix, text) => (prefix.is_lower_bound ? `≥ ${text}` : text);
  const linked = (name) =>
    links ? h("a", { href: links.toKeysOf(name) }, literal(name)) : literal(name);
  const indented = ({ name, depth }) =>
    h("div", { style: { paddingLeft: `${(depth - 1) * 16}px` } }, linked(name));
  const columns = [
    ["Prefix", indented, "grow"],
    ["Keys", (prefix) => bound(prefix, count(prefix.keys)), "number"],
    ["No TTL", (prefix) => percent(prefix.keys_without_ttl, prefix.keys), "number extra"],
    ["Memory", (prefix) => bound(prefix, size(prefix.bytes)), "number"],
    ["Share", (prefix) => percent(prefix.bytes, report.bytes), "number extra"],
  ];
  return table(columns, report.prefixes);
}

function findingList(findings, links) {
  if (findings.length === 0) return empty("None found", "Names and sizes are within the limits.");
  return findings.map(({ title, advice, keys, bytes, examples }) => {
    const figures = h("span.muted", {}, `${counted(keys, "key")} · ${size(bytes)}`);
    const summary = h("summary", {}, h("b", {}, title), figures);
    return h("details.finding", {}, summary, h("p", {}, advice), keyTable(examples, links));
  });
}

/**
 * In the console, `links` gives addresses: `toKey` that of a key, `toKeysOf` that of a prefix's keys,
 * and `toZoom` that of this report with the treemap at a prefix. `zoom` is the present one.
 */
export function reportCards(report, links) {
  const notes = report.notes.map((note) => h("p.note", {}, note));
  if (report.keys === 0)
    return [...notes, card(null, empty("No keys", "There is nothing to show."))];
  const lasting = report.keys_without_ttl;
  return [
    ...notes,
    h(
      "div.stats",
      {},
      stat("Keys", count(report.keys), `of ${counted(report.types.length, "type")}`),
      stat(
        "Memory",
        size(report.bytes),
        `${size(report.bytes / report.keys)} for a key on average`,
      ),
      stat("Without a TTL", percent(lasting, report.keys), counted(lasting, "key")),
      stat("Bad habits", count(report.findings.length), "listed below"),
    ),
    card("Memory by prefix", treemap(report, links)),
    h(
      "div.columns.three",
      {},
      groupCard("By type", report.types, "bytes", typeBadge),
      groupCard("By size", report.sizes, "keys"),
      groupCard("By expiry", report.expiry, "keys"),
    ),
    card("Bad habits", findingList(report.findings, links)),
    card("Biggest keys", keyTable(report.biggest, links)),
    ...(report.prefixes.length
      ? [card("Prefixes", h("div.capped", {}, prefixTable(report, links)))]
      : []),
    ...(report.cluster.length ? [clusterCard(report.cluster)] : []),
  ];
}

export function reportPage(report) {
  const heading = h("header.heading", {}, h("h1", {}, "Key analysis"), literal(report.source));
  return [heading, ...reportCards(report)];
}
