// Live figures. They are collected for as long as the page is open, whichever view it shows.

import { address, failure, get, heading, isFinal, matching, pause, spinner } from "./api.js";
import { chart, SPAN_MILLIS } from "./chart.js";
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
  show,
  size,
  stat,
  table,
} from "./dom.js";

/** What collecting the figures itself runs. */
const OWN_COMMANDS = ["hello", "info", "latency|histogram"];

let [points, latest, lastError] = [[], null, null];
let redraw = () => {};

const commandsOf = (info) =>
  matching(info, /^cmdstat_(.*)/).filter(([name]) => !OWN_COMMANDS.includes(name));

/** The running totals in one answer. */
function totalsOf({ info, latencies }) {
  const buckets = new Map();
  for (const [, steps] of (latencies ?? []).filter(([name]) => !OWN_COMMANDS.includes(name))) {
    steps.forEach(([micros, calls], index) => {
      buckets.set(micros, (buckets.get(micros) ?? 0) + calls - (steps[index - 1]?.[1] ?? 0));
    });
  }
  return {
    time: info.server_time_usec / 1000,
    calls: commandsOf(info).reduce((sum, [, { calls }]) => sum + Number(calls), 0),
    hits: Number(info.keyspace_hits),
    misses: Number(info.keyspace_misses),
    buckets,
  };
}

/** What has happened between two answers. */
function pointOf(figures, earlier) {
  const now = totalsOf(figures);
  const [used, resident] = [figures.info.used_memory, figures.info.used_memory_rss].map(
    (bytes) => bytes && Number(bytes),
  );
  const point = { time: now.time, used, resident, hasLatencies: figures.latencies != null };
  const before = earlier && totalsOf(earlier);
  // A restart or CONFIG RESETSTAT has the totals begin anew.
  if (!before || now.calls < before.calls || now.hits < before.hits) return point;
  const [hits, misses] = [now.hits - before.hits, now.misses - before.misses];
  const steps = [...now.buckets]
    .map(([micros, calls]) => [micros, calls - (before.buckets.get(micros) ?? 0)])
    .filter(([, calls]) => calls > 0)
    .sort(([a], [b]) => a - b);
  const percentile = (share) => {
    let left = share * steps.reduce((sum, [, calls]) => sum + calls, 0);
    for (const [micros, calls] of steps) {
      left -= calls;
      if (left <= 0) return micros;
    }
  };
  return {
    ...point,
    rate: (1000 * (now.calls - before.calls)) / (now.time - before.time),
    hitRate: hits + misses > 0 ? (100 * hits) / (hits + misses) : null,
    median: percentile(0.5),
    tail: percentile(0.99),
  };
}

export async function watchFigures(tell) {
  do {
    if (!document.hidden) {
      try {
        const figures = await get("figures", { without_latencies: latest?.latencies === null });
        const point = pointOf(figures, lastError ? null : latest);
        points = [...points.filter(({ time }) => point.time - time <= SPAN_MILLIS), point];
        [latest, lastError] = [figures, null];
      } catch (error) {
        lastError = error;
      }
      tell(latest?.info, lastError);
      redraw();
    }
    await pause(1000);
  } while (!isFinal(lastError));
}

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
  return table(columns, rows.slice(0, 6));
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

export function overview(_, signal) {
  const charts = [
    chart("Throughput", { series: { "commands/s": "rate" }, format: count }),
    chart("Latency", {
      series: { "p99 ≤": "tail", "p50 ≤": "median" },
      format: duration,
      lacking: (point) => (point.hasLatencies ? "No commands" : "This needs LATENCY HISTOGRAM"),
    }),
    chart("Memory", { series: { used: "used", resident: "resident" }, format: size, base: 1024 }),
    chart("Hit rate", {
      series: { "of reads": "hitRate" },
      format: (share) => `${count(share)}%`,
      lacking: () => "No reads",
    }),
  ];
  const [body, figures] = [h("div.stack", {}, spinner()), h("div.stats")];
  const [commands, keyspace] = [h("div"), h("div")];
  const cards = [card("Commands by total time", commands), card("Databases", keyspace)];
  const grid = h(
    "div.columns",
    {},
    charts.map(({ node }) => node),
    cards,
  );
  redraw = () => {
    if (signal.aborted) return;
    if (lastError) return show(body, card(null, failure(lastError)));
    if (!latest) return;
    if (!body.contains(grid)) show(body, figures, grid);
    const databases = matching(latest.info, /^db(\d+)$/).sort(([a], [b]) => a - b);
    show(figures, stats(latest.info, databases));
    show(commands, commandTable(latest.info));
    show(keyspace, databaseTable(databases));
    for (const { update } of charts) update(points);
  };
  redraw();
  return [heading("Overview"), body];
}
