// Live figures.

import { databasesOf } from "../api.js";
import { chart, fromZero } from "../chart.js";
import { clock, heading } from "../controls.js";
import {
  bar,
  card,
  count,
  counted,
  duration,
  empty,
  h,
  literal,
  percent,
  size,
  stat,
  table,
} from "../dom.js";
import { commandsOf, points, SPAN_MILLIS } from "../figures.js";
import { pulsing, unavailable } from "../live.js";
import { address } from "../place.js";

function stats(info, databases) {
  const sum = (field) => databases.reduce((sum, [, db]) => sum + Number(db[field]), 0);
  const [used, limit] = [Number(info.used_memory), Number(info.maxmemory)];
  const room = limit ? `${percent(used, limit)} of ${size(limit)}` : "with no limit";
  return [
    stat("Keys", count(sum("keys")), `${count(sum("expires"))} with a TTL`),
    stat("Memory", info.used_memory ? size(used) : "–", room),
    stat("Clients", count(info.connected_clients), `${count(info.blocked_clients)} blocked`),
    stat("Expired keys", count(info.expired_keys), `${count(info.evicted_keys)} evicted`),
    stat(
      "Uptime",
      info.uptime_in_seconds > 0 ? duration(info.uptime_in_seconds * 1e6) : "0 s",
      `on port ${info.tcp_port}`,
    ),
  ];
}

function commandTable(info) {
  const rows = commandsOf(info).sort(([, a], [, b]) => b.usec - a.usec);
  if (rows.length === 0) return empty("No commands yet", "They appear here as clients send them.");
  const columns = [
    ["Command", ([name]) => literal(name.toUpperCase().replace("|", " ")), "tight"],
    ["", ([, { usec }]) => bar(usec, rows[0][1].usec), "grow"],
    ["Time", ([, { usec }]) => duration(Number(usec)), "number"],
    ["Calls", ([, { calls }]) => count(calls), "number"],
    ["Each", ([, { usec_per_call }]) => duration(Number(usec_per_call)), "number"],
  ];
  return table(columns, rows.slice(0, 6), ([name]) => name);
}

function databaseTable(databases) {
  if (databases.length === 0) return empty("No keys", "Every database is empty.");
  const columns = [
    ["Database", ([db]) => h("a", { href: address("keys", { db }) }, `db${db}`), "grow"],
    ["Keys", ([, { keys }]) => count(keys), "number"],
    ["With a TTL", ([, { keys, expires }]) => percent(expires, keys), "number"],
    ["Average TTL", ([, { avg_ttl }]) => (avg_ttl > 0 ? duration(avg_ttl * 1000) : "–"), "number"],
  ];
  const rest = databases.length - 16;
  return [
    table(columns, databases.slice(0, 16)),
    rest > 0 && h("p.caption", {}, `And ${counted(rest, "other")}.`),
  ];
}

/** It shows half a minute at first, and grows to two minutes. */
function recentAxis() {
  const to = points.at(-1)?.time ?? Date.now();
  const age = to - (points[0]?.time ?? to);
  const span = [SPAN_MILLIS / 4, SPAN_MILLIS / 2].find((span) => age <= span) ?? SPAN_MILLIS;
  return { from: to - span, to, labels: [`${span / 1000} s ago`, `${span / 2000} s ago`, "now"] };
}

function charts({ latencies }) {
  const common = { points, axis: recentAxis(), formatTime: clock, scale: fromZero(1000) };
  const lines = (title, series, format, { lacking, ...rest } = {}) => {
    const excuse = (points.length > 1 && lacking) || "Measuring…";
    return chart(title, { ...common, series, format, lacking: excuse, ...rest });
  };
  return [
    lines("Throughput", { "commands/s": "rate" }, count),
    lines("Latency", { "p99 ≤": "tail", "p50 ≤": "median" }, duration, {
      lacking: latencies ? "No commands" : "This needs LATENCY HISTOGRAM",
    }),
    lines("Memory", { used: "used", resident: "resident" }, size, { scale: fromZero(1024) }),
    lines("Hit rate", { "of reads": "hitRate" }, (share) => percent(share, 100), {
      lacking: "No reads",
      formatLevel: (share) => `${share}%`,
      scale: () => [0, 25],
    }),
  ];
}

export function overview(_, signal) {
  const body = pulsing(signal, (latest) => {
    if (!latest.info) return unavailable("info");
    const databases = databasesOf(latest.info);
    return [
      h("div.stats", {}, stats(latest.info, databases)),
      h(
        "div.columns",
        {},
        charts(latest),
        card("Commands by total time", commandTable(latest.info)),
        card("Databases", databaseTable(databases)),
      ),
    ];
  });
  return [heading("Overview"), body];
}
