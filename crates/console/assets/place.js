// Where the user is. All of that is in the address, so Reload and Back keep it.

/** Parameters without a value are left out. */
export function address(view, parameters = {}) {
  const given = Object.entries(parameters).filter(
    // A key may have the empty name.
    ([name, value]) => value != null && (value !== "" || (view === "keys" && name === "name")),
  );
  return given.length > 0 ? `#${view}?${new URLSearchParams(given)}` : `#${view}`;
}

/** The view's name and its parameters. */
export function place() {
  const [view, query] = location.hash.slice(1).split("?");
  return [view, Object.fromEntries(new URLSearchParams(query))];
}

/** The present address with some parameters changed. */
export function amended(changes) {
  const [view, parameters] = place();
  return address(view, { ...parameters, ...changes });
}

let follower = null;

/**
 * Lets the present view go to other parameters without being drawn anew. `move` gets them, and says
 * whether it has dealt with them.
 */
export function follow(signal, move) {
  follower = { signal, move, view: place()[0] };
}

export function isFollowed() {
  const [view, parameters] = place();
  return follower?.view === view && !follower.signal.aborted && follower.move(parameters);
}
