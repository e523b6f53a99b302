// Logging in and out. The server keeps no session, so the tab keeps the login and sends it each time.

import { get } from "./api.js";
import { card, h, show } from "./dom.js";

export const isLoggedIn = () => sessionStorage.login != null;

/** Loading the page anew leaves nothing of what the user has seen. */
export function logOut() {
  sessionStorage.removeItem("login");
  history.replaceState(null, "", location.pathname);
  location.reload();
}

function basic(user, password) {
  const bytes = new TextEncoder().encode(`${user}:${password}`);
  return `Basic ${btoa(String.fromCharCode(...bytes))}`;
}

/** `notice` says why it is shown. `cancel` is for a user who can go on without a login. */
export function loginForm({ notice, cancel }) {
  const field = (attributes) => h("input", { autocapitalize: "none", ...attributes });
  const user = field({ name: "user", placeholder: "default", autocomplete: "username" });
  const password = field({ name: "password", type: "password", autocomplete: "current-password" });
  const complaint = h("p", { role: "alert", "data-state": "bad" }, notice);

  async function onsubmit(event) {
    event.preventDefault();
    const login = basic(user.value, password.value);
    try {
      await get("pulse", {}, null, login);
    } catch (error) {
      show(complaint, error.status ? error.message : "The server is not answering.");
      password.select();
      return;
    }
    sessionStorage.login = login;
    location.reload();
  }

  const form = h(
    "form.stack",
    { onsubmit },
    h("h1", {}, "Log in"),
    h("p.muted", {}, "Log in as an ACL user. With requirepass, give only the password."),
    h("label", {}, "User", user),
    h("label", {}, "Password", password),
    complaint,
    h(
      "div.controls",
      {},
      h("button", {}, "Log in"),
      cancel && h("button", { type: "button", onclick: cancel }, "Cancel"),
    ),
  );
  return h("div.login", {}, card(null, form));
}
