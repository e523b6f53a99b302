// What is wrong, as far as a pulse tells. The banner and Topology both go by this, and so agree.

import { matching } from "./api.js";
import { nodeAddress, nodeState } from "./cluster.js";
import { counted } from "./dom.js";

/** Seconds. A replica reports every second, and an idle primary pings every ten. */
const [REPLICA_SILENCE, PRIMARY_SILENCE, LONG_SILENCE] = [5, 15, 30];
/** A sentinel pings every second, but by default takes thirty to call a server down. */
const PING_PATIENCE_MILLIS = 5000;
const MAX_NAMED = 6;

const problem = (state, title, text) => ({ state, title, text });
const isAmiss = ([state]) => state === "warn" || state === "bad";
const silent = (seconds) => [seconds >= LONG_SILENCE ? "bad" : "warn", `silent for ${seconds} s`];

function listed(names) {
  const rest = names.length - MAX_NAMED;
  return names.slice(0, MAX_NAMED).join(", ") + (rest > 0 ? ` and ${rest} more` : "");
}

/** The addresses of the replicas that this primary has had since the page was opened. */
const known = new Set();

/** INFO's replicas, and those that have left it, each with its address and its state. */
export function replicasOf(info) {
  const present = matching(info, /^slave(\d+)$/).map(([, replica]) => {
    let health = replica.lag >= REPLICA_SILENCE ? silent(replica.lag) : ["good", "online"];
    if (replica.state !== "online") health = ["warn", "syncing"];
    return { ...replica, address: `${replica.ip}:${replica.port}`, health };
  });
  // After a failover, its replicas have rightly gone elsewhere.
  if (info.role !== "master") known.clear();
  else for (const { address } of present) known.add(address);
  const gone = [...known].filter((address) => !present.some((it) => it.address === address));
  return [...present, ...gone.map((address) => ({ address, health: ["bad", "disconnected"] }))];
}

/** The state of a replica's link to its primary. */
export function linkState(info) {
  if (info.master_sync_in_progress === "1") return ["warn", "syncing"];
  if (info.master_link_status !== "up") return ["bad", "link down"];
  const seconds = Number(info.master_last_io_seconds_ago);
  return seconds >= PRIMARY_SILENCE ? silent(seconds) : ["good", "link up"];
}

/** The state of a server that a sentinel knows. */
export function watchedState(server) {
  const has = (flag) => server.flags.split(",").includes(flag);
  if (has("s_down") || has("o_down")) return ["bad", "down"];
  if (has("disconnected") || server["last-ping-sent"] > PING_PATIENCE_MILLIS) {
    return ["bad", "not answering"];
  }
  if (has("failover_in_progress")) return ["warn", "failing over"];
  return server["master-link-status"] === "err" ? ["warn", "link down"] : ["good", "ok"];
}

export const isUp = (server) => watchedState(server)[0] !== "bad";

function sentinelProblems(primary) {
  const { name, quorum, replicas, sentinels } = primary;
  const found = [];
  if (!isUp(primary)) {
    const text = `${primary.ip}:${primary.port} is not answering.`;
    found.push(problem("bad", `The primary of ${name} is down`, text));
  }
  if (!replicas || !sentinels) {
    const text = "That takes SENTINEL REPLICAS and SENTINEL SENTINELS.";
    return [...found, problem("warn", `Whether ${name} can fail over is not known`, text)];
  }
  const [voters, all] = [1 + sentinels.filter(isUp).length, 1 + sentinels.length];
  const needed = Math.max(quorum, Math.floor(all / 2) + 1);
  const hasHeir = replicas.some((it) => isUp(it) && it["slave-priority"] !== "0");
  const obstacles = [
    voters < needed && `It takes ${counted(needed, "sentinel")}, and has ${voters} of ${all}.`,
    !hasHeir && "There is no replica that could be promoted.",
  ].filter(Boolean);
  if (obstacles.length > 0) {
    found.push(problem("bad", `No failover is possible for ${name}`, obstacles.join(" ")));
  }
  const amiss = [...replicas, ...sentinels].filter((it) => isAmiss(watchedState(it)));
  if (amiss.length > 0) {
    const text = `${listed(amiss.map(({ ip, port }) => `${ip}:${port}`))}.`;
    found.push(problem("warn", `${name} is missing ${counted(amiss.length, "server")}`, text));
  }
  return found;
}

function clusterProblems({ nodes }) {
  const amiss = nodes.filter((node) => isAmiss(nodeState(node)));
  const title = `${amiss.length} of ${nodes.length} nodes ${amiss.length > 1 ? "are" : "is"} down`;
  return amiss.length > 0 && problem("warn", title, `${listed(amiss.map(nodeAddress))}.`);
}

function replicationProblems(info, mode) {
  const link = info.role === "slave" && linkState(info);
  const primary = `${info.master_host}:${info.master_port}`;
  // A cluster lists its nodes, and moves replicas between them.
  const matters = (it) => isAmiss(it.health) && (mode !== "cluster" || it.state);
  const replicas = replicasOf(info).filter(matters);
  const states = replicas.map(({ address, health }) => `${address} is ${health[1]}`);
  const title = `${counted(replicas.length, "replica")} ${replicas.length > 1 ? "are" : "is"} not in sync`;
  return [
    link &&
      isAmiss(link) &&
      problem(link[0], "This replica may be behind", `${primary}: ${link[1]}.`),
    replicas.length > 0 && problem("warn", title, `${listed(states)}.`),
  ];
}

function ownProblems(info) {
  const hasFailed = (field) => info[field] === "err";
  const advice = "The server's log says why.";
  return [
    hasFailed("rdb_last_bgsave_status") && problem("bad", "The last snapshot has failed", advice),
    hasFailed("aof_last_write_status") &&
      problem("bad", "The append-only file cannot be written", advice),
    info.sentinel_tilt === "1" &&
      problem("bad", "No failover is possible", "This sentinel has stalled, and is in TILT."),
  ];
}

/** Any user is told of this, as /readyz tells anybody. */
function readinessProblem(reason) {
  if (reason !== "the cluster is down")
    return problem("bad", "Not ready", `This server is ${reason}.`);
  return problem("bad", "The cluster is down", "This node refuses commands on keys.");
}

/** Each is a state, a title and a text. The worst come first. */
export function problems({ not_ready, info, mode, cluster, watched }) {
  const found = [
    not_ready && readinessProblem(not_ready),
    cluster && clusterProblems(cluster),
    watched?.map(sentinelProblems),
    info && [ownProblems(info), replicationProblems(info, mode)],
  ];
  const rank = ({ state }) => (state === "bad" ? 0 : 1);
  return found
    .flat(2)
    .filter(Boolean)
    .sort((a, b) => rank(a) - rank(b));
}
