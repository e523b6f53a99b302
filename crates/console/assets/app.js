// The frame, and which view is in it.

import { card, empty, h, literal, show, svg } from "./dom.js";
import { pulsing, spinner } from "./live.js";
import { isLoggedIn, loginForm, logOut } from "./login.js";
import { morph } from "./morph.js";
import { isFollowed, place } from "./place.js";
import { keepPulse, onPulse, pulse } from "./pulse.js";
import { banners, light, scopeNote } from "./status.js";
import { offeredViews, VIEWS } from "./views/index.js";

const [main, nav, footer, alerts] = ["main", "nav", "footer", ".banners"].map((selector) =>
  document.querySelector(selector),
);
let leaving = new AbortController();

function leave() {
  leaving.abort();
  leaving = new AbortController();
}

function askForLogin(options) {
  leave();
  show(nav);
  document.title = "Log in · Russet";
  show(main, loginForm(options));
  main.querySelector("input").focus();
}

function navigationLink({ name, title, icon }, current) {
  const outline = svg("path", { d: icon });
  const picture = svg("svg", { viewBox: "0 0 20 20", "aria-hidden": "true" }, outline);
  return h("a", { href: `#${name}`, "aria-current": name === current && "page" }, picture, title);
}

function draw() {
  if (pulse.error?.status === 401) {
    return askForLogin({
      notice: isLoggedIn() && `The login no longer works. ${pulse.error.message}`,
    });
  }
  if (!pulse.latest) return show(main, spinner());
  const [[asked, parameters], offered] = [place(), offeredViews(pulse.latest)];
  // A view that lacks only a right says so itself. One that does not apply here is passed over.
  const named = VIEWS.find(({ name, appliesTo }) => name === asked && appliesTo(pulse.latest));
  const view = named ?? offered.find(({ isLanding }) => isLanding) ?? offered[0];
  leave();
  morph(
    nav,
    offered.map((it) => navigationLink(it, view.name)),
  );
  if (!view) {
    const advice = "It needs INFO or SCAN, for example.";
    return show(main, card(null, empty("This user may use no view", advice)));
  }
  if (!named) history.replaceState(null, "", `#${view.name}`);
  document.title = `${view.title} · Russet`;
  const [heading, ...body] = view.draw(named ? parameters : {}, leaving.signal);
  show(main, heading, view.isPerNode && pulsing(leaving.signal, scopeNote), body);
}

function themeButton() {
  const apply = (theme) => {
    document.documentElement.style.colorScheme = theme === "auto" ? "" : theme;
    button.textContent = `Theme: ${theme}`;
  };
  const onclick = () => {
    localStorage.theme = { light: "dark", dark: "auto" }[localStorage.theme] ?? "light";
    apply(localStorage.theme);
  };
  const button = h("button.plain", { onclick });
  apply(localStorage.theme ?? "auto");
  return button;
}

function account() {
  if (!pulse.latest || pulse.error?.status === 401) return null;
  const [label, onclick] = isLoggedIn()
    ? ["Log out", logOut]
    : ["Log in", () => askForLogin({ cancel: draw })];
  return ["User ", literal(pulse.latest.user), " · ", h("button.plain", { onclick }, label)];
}

const [health, user] = [h("div"), h("div.muted")];
show(footer, health, user, themeButton());
addEventListener("hashchange", () => {
  if (!isFollowed()) draw();
});
addEventListener("redraw", draw);

/** What the frame was last drawn for. */
let drawnFor = null;
onPulse(undefined, () => {
  const isRefused = pulse.error?.status === 401;
  document.body.toggleAttribute("data-stale", pulse.error != null && !isRefused);
  morph(alerts, banners());
  morph(health, light());
  morph(user, account());
  const standing = JSON.stringify([isRefused, pulse.latest?.mode, pulse.latest?.rights]);
  if (standing !== drawnFor) draw();
  drawnFor = standing;
});
keepPulse();
