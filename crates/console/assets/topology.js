// This server among its primary and replicas, or in its cluster.

import { get, heading, matching, polled } from "./api.js";
import { clusterCard, family, serverBox } from "./cluster.js";
import { card, count, counted, empty, h, size } from "./dom.js";

function replicaBox([, { ip, port, state, offset, lag }], info) {
  const isOnline = state === "online";
  const behind = size(Math.max(0, info.master_repl_offset - offset));
  return serverBox({
    address: `${ip}:${port}`,
    role: "Replica",
    state: isOnline ? "good" : "warn",
    status: isOnline ? "online" : "syncing",
    detail: isOnline ? `${behind} behind · heard ${lag} s ago` : "receiving the data",
  });
}

function primaryBox(info) {
  let [state, status] = ["good", "link up"];
  if (info.master_sync_in_progress === "1") [state, status] = ["warn", "syncing"];
  else if (info.master_link_status !== "up") [state, status] = ["bad", "link down"];
  const detail =
    state === "good" ? `heard ${info.master_last_io_seconds_ago} s ago` : info.master_link_error;
  return serverBox({
    address: `${info.master_host}:${info.master_port}`,
    role: "Primary",
    state,
    status,
    detail,
  });
}

function replicationCard(info) {
  const replicas = matching(info, /^slave(\d+)$/).map((replica) => replicaBox(replica, info));
  const isReplica = info.role === "slave";
  const own = serverBox({
    address: `${location.hostname}:${info.tcp_port}`,
    role: isReplica ? "Replica" : "Primary",
    state: "good",
    status: "this server",
    detail: `offset ${count(info.master_repl_offset)}`,
    isThis: true,
  });
  const picture = isReplica
    ? family(primaryBox(info), [family(own, replicas)])
    : family(own, replicas);
  const text = replicas.length
    ? `It feeds ${counted(replicas.length, "replica")}.`
    : "It has no replicas. REPLICAOF on another server makes that one.";
  return card("Replication", picture, !isReplica && h("p.caption", {}, text));
}

function sentinelCard(info) {
  const boxes = matching(info, /^master(\d+)$/).map(
    ([, { name, status, address, slaves, sentinels }]) => {
      const detail = `${counted(Number(slaves), "replica")} · ${counted(Number(sentinels), "sentinel")}`;
      return serverBox({
        address,
        role: name,
        state: status === "ok" ? "good" : "bad",
        status,
        detail,
      });
    },
  );
  const none = empty("No primaries", "SENTINEL MONITOR adds one.");
  return card("Watched primaries", boxes.length ? h("div.families", {}, boxes) : none);
}

export function topology(_, signal) {
  const body = polled(signal, async () => {
    const { info, cluster } = await get("topology", {}, signal);
    if (cluster.length > 0) return clusterCard(cluster);
    return info.redis_mode === "sentinel" ? sentinelCard(info) : replicationCard(info);
  });
  return [heading("Topology"), body];
}
