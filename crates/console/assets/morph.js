// Refreshes a part of the page in place. What has not changed stays, and so do the selection, the
// focus and the scrolling within it.
//
// An element with `data-key` is matched with the one that had that key, and any other by its position.
// One with an `onmorph` function looks after its own insides, and is given its successor.

import { h } from "./dom.js";

const HANDLERS = ["onclick", "onsubmit"];

const keyOf = (node) => node.dataset?.key;

function update(node, fresh) {
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== fresh.data) node.data = fresh.data;
    return;
  }
  if (node.onmorph) return node.onmorph(fresh);
  // It is the user who opens and closes a details element.
  for (const name of node.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (name === "open" || node.getAttribute(name) === value) continue;
    // The content security policy refuses a style that is set as an attribute.
    if (name === "style") node.style.cssText = value;
    else node.setAttribute(name, value);
  }
  for (const name of HANDLERS) node[name] = fresh[name];
  updateChildren(node, [...fresh.childNodes]);
}

function updateChildren(parent, wanted) {
  const wantedKeys = new Set(wanted.map(keyOf));
  const [keyed, unkeyed] = [new Map(), []];
  for (const child of [...parent.childNodes]) {
    if (keyOf(child) == null) unkeyed.push(child);
    else if (wantedKeys.has(keyOf(child))) keyed.set(keyOf(child), child);
    else child.remove();
  }
  let [next, position] = [parent.firstChild, 0];
  for (const fresh of wanted) {
    const old = keyOf(fresh) == null ? unkeyed[position++] : keyed.get(keyOf(fresh));
    keyed.delete(keyOf(fresh));
    const isKept = old?.nodeName === fresh.nodeName;
    if (old && old === next) next = next.nextSibling;
    else if (isKept) parent.insertBefore(old, next);
    if (isKept) {
      update(old, fresh);
    } else {
      old?.remove();
      parent.insertBefore(fresh, next);
    }
  }
  while (next) {
    const spare = next;
    next = next.nextSibling;
    spare.remove();
  }
}

/** As `show`, but in place. */
export const morph = (node, ...children) =>
  updateChildren(node, [...h("div", {}, children).childNodes]);
