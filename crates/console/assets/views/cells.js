// The tables of a value, whatever its type. The server says what each cell is.

import { dateAndTime } from "../controls.js";
import { countdown } from "../countdown.js";
import { duration, h, literal, size, table } from "../dom.js";
import { amended } from "../place.js";

const FIGURES = "Score TTL Size Count Sample Consumers Pending Lag Idle Deliveries".split(" ");
const SHORT = ["Index", "Rank", "ID", "Time", "Timestamp", "Quantile", "Last delivered"];
const NAMES = ["Field", "Name", "Property", "Group", "Consumer", "Of group", "Attributes"];

function kindOf(title) {
  if (FIGURES.includes(title)) return "number";
  if (SHORT.includes(title)) return title === "Timestamp" ? "tight extra" : "tight";
  return NAMES.includes(title) ? "field" : "grow";
}

/** `from` is where the page begins, so that a long cell is found again while the value grows. */
function content(cell, from) {
  if (typeof cell === "string") return literal(cell);
  if ("start" in cell) {
    const href = amended({ cell: cell.id, from });
    return [literal(`${cell.start}…`), " ", h("a.more", { href }, `Open all ${size(cell.bytes)}`)];
  }
  if ("path" in cell) {
    return h("a", { href: amended({ path: cell.path, page: null }) }, literal(cell.label));
  }
  if ("time" in cell) return dateAndTime(cell.time);
  if ("millis" in cell) return duration(cell.millis * 1000);
  if ("size" in cell) return size(cell.size);
  return cell.ttl_ms == null ? h("span.muted", {}, "none") : countdown(Date.now() + cell.ttl_ms);
}

export function cellTable({ columns, rows }, from) {
  const column = (title, index) => [title, (row) => content(row[index], from), kindOf(title)];
  return table(columns.map(column), rows, ([first]) => JSON.stringify(first));
}
