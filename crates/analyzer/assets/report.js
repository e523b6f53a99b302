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

function keyTable(keys, linkTo) {
  const name = (key) =>
    linkTo ? h("a", { href: linkTo(key) }, literal(key.name)) : literal(key.name);
  const length = ({ type, length }) => (type === "string" ? size(length) : count(length));
  const columns = [
    ["Key", name, "grow"],
    ["DB", (key) => key.db, "number"],
    ["Type", (key) => typeBadge(key.type), "tight"],
    ["Length", (key) => (key.length == null ? "–" : length(key)), "number"],
    ["TTL", (key) => lifetime(key.ttl_ms), "number"],
    ["Memory", (key) => size(key.bytes), "number"],
  ];
  return table(columns, keys);
}

function prefixTable(report) {
  const bound = (prefix, text) => (prefix.is_lower_bound ? `≥ ${text}` : text);
  const indented = ({ name, depth }) =>
    h("div", { style: { paddingLeft: `${(depth - 1) * 16}px` } }, literal(name));
  const columns = [
    ["Prefix", indented, "grow"],
    ["Keys", (prefix) => bound(prefix, count(prefix.keys)), "number"],
    ["No TTL", (prefix) => percent(prefix.keys_without_ttl, prefix.keys), "number"],
    ["Memory", (prefix) => bound(prefix, size(prefix.bytes)), "number"],
    ["Share", (prefix) => percent(prefix.bytes, report.bytes), "number"],
  ];
  return table(columns, report.prefixes);
}

function findingList(findings, linkTo) {
  if (findings.length === 0) return empty("None found", "Names and sizes are within the limits.");
  return findings.map(({ title, advice, keys, bytes, examples }) => {
    const figures = h("span.muted", {}, `${counted(keys, "key")} · ${size(bytes)}`);
    const summary = h("summary", {}, h("b", {}, title), figures);
    return h("details.finding", {}, summary, h("p", {}, advice), keyTable(examples, linkTo));
  });
}

/** `linkTo` gives the address of a key's own page, if there is one. */
export function reportCards(report, linkTo) {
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
    card("Memory by prefix", treemap(report)),
    h(
      "div.columns.three",
      {},
      groupCard("By type", report.types, "bytes", typeBadge),
      groupCard("By size", report.sizes, "keys"),
      groupCard("By expiry", report.expiry, "keys"),
    ),
    card("Bad habits", findingList(report.findings, linkTo)),
    card("Biggest keys", keyTable(report.biggest, linkTo)),
    ...(report.prefixes.length ? [card("Prefixes", h("div.capped", {}, prefixTable(report)))] : []),
    ...(report.cluster.length ? [clusterCard(report.cluster)] : []),
  ];
}

export function reportPage(report) {
  const heading = h("header.heading", {}, h("h1", {}, "Key analysis"), literal(report.source));
  return [heading, ...reportCards(report)];
}
