// Primaries with their replicas below them, and who has which slots.

import { card, count, counted, h, hue, literal } from "./dom.js";

const SLOTS = 16384;

/** `state` is `good`, `warn`, `bad` or `unknown`. */
export function serverBox({ address, role, state, status, detail, isThis }) {
  return h(
    isThis ? "div.server.this" : "div.server",
    { "data-health": state },
    h("header", {}, h("span.muted", {}, role), h("span.status", { "data-state": state }, status)),
    literal(address),
    h("small", {}, detail),
  );
}

export function family(primary, replicas) {
  const branches = replicas.map((replica) => h("li", {}, replica));
  return h("div.family", {}, primary, replicas.length > 0 && h("ul", {}, branches));
}

export const slotCount = (node) =>
  node.slots.reduce((sum, [first, last]) => sum + last - first + 1, 0);

export const nodeAddress = (node) => `${node.hostname ?? node.ip}:${node.port}`;

/** Only the console's nodes have `answers`, which is null until it has tried them. */
export function nodeState(node) {
  if (node.flags.includes("fail")) return ["bad", "failed"];
  if (node.answers === false) return ["bad", "not answering"];
  if (node.flags.includes("fail?") || !node.is_connected) return ["warn", "unreachable"];
  return node.answers === null ? ["unknown", "checking"] : ["good", "connected"];
}

function nodeBox(node) {
  const [state, status] = nodeState(node);
  return serverBox({
    address: nodeAddress(node),
    role: node.primary ? "Replica" : "Primary",
    state,
    status,
    detail: [node.id.slice(0, 8), ...(node.primary ? [] : [counted(slotCount(node), "slot")])].join(
      " · ",
    ),
    isThis: node.flags.includes("myself"),
  });
}

export function clusterCard(nodes) {
  const heads = nodes.filter((node) => !nodes.some((other) => other.id === node.primary));
  const ranges = heads.flatMap((node, index) =>
    node.slots.map(([first, last]) => {
      const [left, width] = [first, last - first + 1].map((slots) => `${(100 * slots) / SLOTS}%`);
      const opacity = nodeState(node)[0] === "bad" ? 0.2 : 1;
      const style = { left, width, opacity, background: hue(index) };
      return h("i", { title: `${first}–${last}`, style });
    }),
  );
  const shards = heads.map((node, index) => {
    const box = nodeBox(node);
    // A shard's colour may be green, which a dead node must not wear.
    if (nodeState(node)[0] !== "bad") box.style.borderTop = `3px solid ${hue(index)}`;
    return family(box, nodes.filter((other) => other.primary === node.id).map(nodeBox));
  });
  const assigned = heads.reduce((sum, node) => sum + slotCount(node), 0);
  return card(
    "Cluster",
    h("div.slots", {}, ranges),
    h("p.caption", {}, `${count(assigned)} of ${count(SLOTS)} slots have an owner.`),
    h("div.families", {}, shards),
  );
}
