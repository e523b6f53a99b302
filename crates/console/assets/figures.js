// The points of Overview's charts. They are collected for as long as the page is open.

import { matching } from "./api.js";
import { onPulse, pulse } from "./pulse.js";

export const SPAN_MILLIS = 120_000;
/** Answers that are further apart are not joined, as when the tab has been hidden. */
const MAX_STEP_MILLIS = 5000;

/** Oldest first. One that has only its time is a gap. */
export let points = [];
let earlier = null;

export const commandsOf = (info) => matching(info, /^cmdstat_(.*)/);

/** The running totals in one answer. */
function totalsOf({ info, latencies }) {
  const buckets = new Map();
  for (const [, steps] of latencies ?? []) {
    steps.forEach(([micros, calls], index) => {
      buckets.set(micros, (buckets.get(micros) ?? 0) + calls - (steps[index - 1]?.[1] ?? 0));
    });
  }
  return {
    run: info.run_id,
    time: info.server_time_usec / 1000,
    calls: Number(info.total_commands_processed),
    hits: Number(info.keyspace_hits),
    misses: Number(info.keyspace_misses),
    buckets,
  };
}

/** What has happened between two answers. */
function ratesOf(now, before) {
  const [hits, misses] = [now.hits - before.hits, now.misses - before.misses];
  // CONFIG RESETSTAT has the totals begin anew.
  if (now.calls < before.calls || hits < 0 || misses < 0) return {};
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
    rate: (1000 * (now.calls - before.calls)) / (now.time - before.time),
    hitRate: hits + misses > 0 ? (100 * hits) / (hits + misses) : null,
    median: percentile(0.5),
    tail: percentile(0.99),
  };
}

onPulse(undefined, () => {
  const time = Date.now();
  const now = !pulse.error && pulse.latest?.info ? totalsOf(pulse.latest) : null;
  const isJoined = now && now.run === earlier?.run && now.time - earlier.time <= MAX_STEP_MILLIS;
  if (!isJoined && points.length > 0) points.push({ time: time - 1 });
  if (now) {
    const { used_memory, used_memory_rss } = pulse.latest.info;
    const [used, resident] = [used_memory, used_memory_rss].map((bytes) => bytes && Number(bytes));
    points.push({ time, used, resident, ...(isJoined && ratesOf(now, earlier)) });
  }
  points = points.filter((point) => time - point.time <= SPAN_MILLIS);
  earlier = now;
});
