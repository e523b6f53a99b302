// This server among its primary and replicas, in its cluster, or as a sentinel.

import { clusterCard, family, serverBox } from "../cluster.js";
import { heading } from "../controls.js";
import { card, count, counted, empty, h, literal, size } from "../dom.js";
import { isUp, linkState, replicasOf, watchedState } from "../health.js";
import { pulsing, unavailable } from "../live.js";
import { slotMoves } from "./slot-moves.js";

const box = (role, address, [state, status], detail, isThis) =>
  serverBox({ role, address, state, status, detail, isThis });

function replicaBox({ address, health, state, offset, lag }, info) {
  const behind = size(Math.max(0, info.master_repl_offset - offset));
  let detail = state ? "receiving the data" : "it has left since this page was opened";
  if (state === "online") detail = `${behind} behind · heard ${lag} s ago`;
  return box("Replica", address, health, detail);
}

function primaryBox(info) {
  const heard = `heard ${info.master_last_io_seconds_ago} s ago`;
  const detail = info.master_link_status === "up" ? heard : info.master_link_error;
  return box("Primary", `${info.master_host}:${info.master_port}`, linkState(info), detail);
}

function replicationCard(info) {
  const replicas = replicasOf(info).map((replica) => replicaBox(replica, info));
  const isReplica = info.role === "slave";
  const own = box(
    isReplica ? "Replica" : "Primary",
    `${location.hostname}:${info.tcp_port}`,
    [isReplica ? linkState(info)[0] : "good", "this server"],
    `offset ${count(info.master_repl_offset)}`,
    true,
  );
  const picture = isReplica
    ? family(primaryBox(info), [family(own, replicas)])
    : family(own, replicas);
  const fed = Number(info.connected_slaves);
  const text = fed
    ? `It feeds ${counted(fed, "replica")}.`
    : "It has no replicas. REPLICAOF on another server makes that one.";
  return card("Replication", picture, !isReplica && h("p.caption", {}, text));
}

function watchedCard(primary, info) {
  const [replicas, peers] = [primary.replicas ?? [], primary.sentinels ?? []];
  const watched = (role, server, detail) =>
    box(role, `${server.ip}:${server.port}`, watchedState(server), detail);
  const replica = (it) =>
    watched(
      "Replica",
      it,
      `offset ${count(it["slave-repl-offset"])} · priority ${it["slave-priority"]}`,
    );
  const ownAddress = info ? `${location.hostname}:${info.tcp_port}` : location.hostname;
  const sentinels = [
    box("Sentinel", ownAddress, ["good", "this server"], "", true),
    peers.map((peer) => watched("Sentinel", peer, peer.name.slice(0, 8))),
  ];
  const tally = [
    primary.replicas &&
      `${replicas.filter(isUp).length} of ${counted(replicas.length, "replica")} up`,
    primary.sentinels &&
      `${1 + peers.filter(isUp).length} of ${counted(1 + peers.length, "sentinel")} up`,
    `quorum ${primary.quorum}`,
  ];
  return card(
    literal(primary.name),
    h("p.muted", {}, tally.filter(Boolean).join(" · ")),
    h(
      "div.families",
      {},
      family(watched("Primary", primary), replicas.map(replica)),
      h("div.sentinels", {}, sentinels),
    ),
  );
}

function picture({ mode, info, cluster, watched }) {
  if (mode === "cluster") {
    return cluster
      ? [clusterCard(cluster.nodes), slotMoves(cluster)]
      : unavailable("cluster|nodes");
  }
  if (mode !== "sentinel") return info ? replicationCard(info) : unavailable("info");
  if (!watched) return unavailable("sentinel|masters");
  if (watched.length === 0) return card(null, empty("No primaries", "SENTINEL MONITOR adds one."));
  return watched.map((primary) => watchedCard(primary, info));
}

export const topology = (_, signal) => [heading("Topology"), pulsing(signal, picture)];
