// The slots that are moving from or to this node's shard.

import { nodeAddress } from "../cluster.js";
import { dateAndTime } from "../controls.js";
import { card, h, literal, table } from "../dom.js";

const MAX_ENDED = 5;
const MAX_OPEN_SLOTS = 100;
/** What CLUSTER MIGRATION's states mean for the slots. */
const STAGES = new Map([
  ["none", ["warn", "waiting"]],
  ["send-bulk-and-stream", ["warn", "copying"]],
  ["accumulate-buffer", ["warn", "copying"]],
  ["send-stream", ["warn", "catching up"]],
  ["wait-stream-eof", ["warn", "catching up"]],
  ["handoff", ["warn", "paused for the handover"]],
  ["takeover", ["warn", "paused for the handover"]],
  ["completed", ["good", "completed"]],
  ["failed", ["bad", "failed"]],
  ["canceled", ["unknown", "canceled"]],
]);

const hasEnded = ({ state }) => ["completed", "failed", "canceled"].includes(state);

function moveTable(moves, nodes) {
  const named = (id) => {
    const node = nodes.find((it) => it.id === id);
    return literal(node ? nodeAddress(node) : id.slice(0, 8));
  };
  const stage = (move) => {
    const [state, text] = STAGES.get(move.state) ?? ["warn", move.state];
    return h("span.status", { "data-state": state }, text);
  };
  const slots = (move) => [
    literal(move.slots.replace(/\b(\d+)-\1\b/g, "$1").replaceAll(" ", ", ")),
    h("small.narrow", {}, named(move.source), " → ", named(move.dest)),
    move.last_error && h("div", {}, h("small", {}, move.last_error)),
  ];
  const columns = [
    ["Slots", slots, "grow"],
    ["From", (move) => named(move.source), "tight extra"],
    ["To", (move) => named(move.dest), "tight extra"],
    ["State", stage, "tight"],
    ["Retries", (move) => move.retries ?? "–", "number extra"],
    [
      "Asked for",
      (move) => (move.create_time > 0 ? dateAndTime(move.create_time) : "–"),
      "number extra",
    ],
  ];
  return table(columns, moves, (move) => move.id);
}

export function slotMoves({ nodes, open_slots, migrations }) {
  const own = nodes.find((node) => node.flags.includes("myself")).id;
  const classic = open_slots.slice(0, MAX_OPEN_SLOTS).map(({ slot, node, is_importing }) => {
    const [source, dest, state] = is_importing
      ? [node, own, "importing"]
      : [own, node, "migrating"];
    return { id: slot, slots: slot, source, dest, state };
  });
  const running = [...(migrations ?? []).filter((move) => !hasEnded(move)), ...classic];
  const ended = (migrations ?? []).filter(hasEnded).slice(0, MAX_ENDED);
  const caption = [
    running.length === 0 && "None. ",
    open_slots.length > classic.length && `${open_slots.length - classic.length} more are open. `,
    "This covers the moves from and to this node's shard",
    migrations ? "." : ", but not those of CLUSTER MIGRATION, which is refused.",
  ];
  return [
    card(
      "Slot moves in progress",
      running.length > 0 && moveTable(running, nodes),
      h("p.caption", {}, caption),
    ),
    ended.length > 0 && card("The last slot moves", moveTable(ended, nodes)),
  ];
}
