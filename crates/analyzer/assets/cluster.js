// Primaries with their replicas below them, and who has which slots.

import { card, count, counted, h, hue, literal } from "./dom.js";

const SLOTS = 16384;

/** `state` is `good`, `warn` or `bad`. */
export function serverBox({ address, role, state, status, detail, isThis }) {
  return h(
    isThis ? "div.server.this" : "div.server",
    {},
    h("header", {}, h("span.muted", {}, role), h("span.status", { "data-state": state }, status)),
    literal(address),
    h("small", {}, detail),
  );
}

export function family(primary, replicas) {
  const branches = replicas.map((replica) => h("li", {}, replica));
  return h("div.family", {}, primary, replicas.length > 0 && h("ul", {}, branches));
}

const slotCount = (node) => node.slots.reduce((sum, [first, last]) => sum + last - first + 1, 0);

function nodeBox(node) {
  const has = (flag) => node.flags.includes(flag);
  let [state, status] = ["good", "connected"];
  if (has("fail")) [state, status] = ["bad", "failed"];
  else if (has("fail?") || !node.is_connected) [state, status] = ["warn", "unreachable"];
  return serverBox({
    address: `${node.hostname ?? node.ip}:${node.port}`,
    role: node.primary ? "Replica" : "Primary",
    state,
    status,
    detail: [node.id.slice(0, 8), ...(node.primary ? [] : [counted(slotCount(node), "slot")])].join(
      " · ",
    ),
    isThis: has("myself"),
  });
}

export function clusterCard(nodes) {
  const heads = nodes.filter((node) => !nodes.some((other) => other.id === node.primary));
  const ranges = heads.flatMap((node, index) =>
    node.slots.map(([first, last]) => {
      const [left, width] = [first, last - first + 1].map((slots) => `${(100 * slots) / SLOTS}%`);
      return h("i", { title: `${first}–${last}`, style: { left, width, background: hue(index) } });
    }),
  );
  const shards = heads.map((node, index) => {
    const box = nodeBox(node);
    box.style.borderTop = `3px solid ${hue(index)}`;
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
