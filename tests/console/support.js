// Servers on free ports, and a browser. Each function takes what to register its ending with.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "ioredis";
import { chromium } from "playwright-core";

const PATIENCE = 60_000;
const [SERVER, REDIS_BIN] = ["SERVER", "REDIS_BIN"].map((name) => {
  assert.ok(process.env[name], `${name} is not set`);
  return resolve(process.env[name]);
});
const scratch = mkdtempSync(join(tmpdir(), "russet-console-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));

export const folder = () => mkdtempSync(join(scratch, "it-"));

const given = new Set();

/** It lies below those that outgoing connections get, so a stopped server finds it free again. */
export async function freePort() {
  const port = randomInt(20_000, 32_000);
  if (given.has(port)) return freePort();
  given.add(port);
  const listener = createServer().listen(port, "127.0.0.1");
  try {
    await once(listener, "listening");
  } catch {
    return freePort();
  }
  await once(listener.close(), "close");
  return port;
}

/** Waits until `attempt` gives something true without throwing, and returns that. */
export async function until(attempt) {
  const began = Date.now();
  for (;;) {
    try {
      const outcome = await attempt();
      assert.ok(outcome, `never true: ${attempt}`);
      return outcome;
    } catch (error) {
      if (Date.now() - began > PATIENCE) throw error;
      await sleep(20);
    }
  }
}

/** Returns the functions that kill it and signal it. */
export function launch(t, program, args, cwd = folder()) {
  const child = spawn(program, args.map(String), { cwd, stdio: "ignore" });
  const ended = once(child, "exit");
  const stop = () => {
    child.kill("SIGKILL");
    return ended;
  };
  t.after(stop);
  return { stop, signal: (name) => child.kill(name) };
}

export function connect(t, port, options = {}) {
  const client = new Redis({
    host: "127.0.0.1",
    port,
    protocol: 2,
    retryStrategy: () => 20,
    ...options,
  });
  client.on("error", () => {});
  t.after(() => client.disconnect());
  return client;
}

async function serve(t, program, args, config = "") {
  const [port, dir] = [await freePort(), folder()];
  const usual = `bind 127.0.0.1\nport ${port}\nsave ""\nrepl-diskless-sync-delay 0\n`;
  writeFileSync(join(dir, "conf"), usual + config);
  const client = connect(t, port);
  let running;
  const start = async () => {
    running = launch(t, program, ["conf", ...args], dir);
    await until(() => client.ping());
  };
  await start();
  return {
    port,
    client,
    address: `127.0.0.1:${port}`,
    url: `redis://127.0.0.1:${port}`,
    start,
    stop: () => running.stop(),
    freeze: () => running.signal("SIGSTOP"),
    thaw: () => running.signal("SIGCONT"),
  };
}

export async function russet(t, config = "", ...args) {
  const port = await freePort();
  const server = await serve(t, SERVER, args, `http-port ${port}\n${config}\n`);
  return { ...server, site: `http://127.0.0.1:${port}` };
}

export const redis = (t, config) => serve(t, join(REDIS_BIN, "redis-server"), [], config);

/** Three primaries, and then a replica for each of the first few, all made by `start`. */
export async function cluster(t, start, { replicas = 1, config = "" } = {}) {
  const ranges = [
    [0, 5460],
    [5461, 10922],
    [10923, 16383],
  ];
  const nodes = [];
  for (const slots of [...ranges, ...Array(replicas).fill(null)]) {
    const bus = await freePort();
    const node = await start(t, `cluster-enabled yes\ncluster-port ${bus}\n${config}\n`);
    if (slots) await node.client.cluster("ADDSLOTSRANGE", ...slots);
    for (const { client } of nodes) await client.cluster("MEET", "127.0.0.1", node.port, bus);
    nodes.push({ ...node, id: await node.client.cluster("MYID") });
  }
  for (const [index, { client }] of nodes.slice(3).entries()) {
    await until(() => client.cluster("REPLICATE", nodes[index].id));
  }
  for (const { client } of nodes) {
    const listed = async () => (await client.cluster("NODES")).split("slave").length - 1;
    await until(async () => (await listed()) === replicas);
    await until(async () => /state:ok/.test(await client.cluster("INFO")));
  }
  return nodes;
}

export const analyze = (source, format) =>
  execFileSync(SERVER, ["analyze", "--format", format, source], { encoding: "utf8" });

/** Returns the address of the HTML report, as a file. */
export function htmlReport(source) {
  const path = join(folder(), "report.html");
  writeFileSync(path, analyze(source, "html"));
  return `file://${path}`;
}

let browser;
const allFaults = [];
after(async () => {
  await (await browser)?.close();
  assert.deepEqual(allFaults, []);
});

export const NARROW = { viewport: { width: 390, height: 760 }, hasTouch: true };

/** A page with ways to use it. The test fails if anything goes wrong in the page. */
export async function openPage(t, options = {}) {
  const executablePath = execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  browser ??= chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  const page = await (await browser).newPage({
    viewport: { width: 1360, height: 900 },
    ...options,
  });
  page.setDefaultTimeout(PATIENCE);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => faults.push(`a dialog: ${dialog.message()}`));
  page.on("console", (message) => {
    const isRefusal = message.text().startsWith("Failed to load resource");
    if (message.type() === "error" && !isRefusal) faults.push(message.text());
  });
  page.on("request", (request) => {
    if (!/^(file:|http:\/\/127\.0\.0\.1:)/.test(request.url())) faults.push(request.url());
  });
  // A hook that throws would keep later ones from stopping their servers, so the check comes last.
  t.after(async () => {
    await page.close();
    if (faults.length > 0) allFaults.push({ test: t.name, faults });
  });
  return { page, ...actions(page) };
}

function actions(page) {
  const [views, button] = [
    page.getByRole("navigation", { name: "Views" }),
    (name) => page.getByRole("button", { name, exact: true }),
  ];
  const found = (text, within) => page.locator(within).getByText(text).filter({ visible: true });
  return {
    open: (site, view, parameters = {}) =>
      page.goto(`${site}/#${view}?${new URLSearchParams(parameters)}`),
    go: (name) => views.getByRole("link", { name, exact: true }).click(),
    views: () => views.getByRole("link").allInnerTexts(),
    press: (name) => button(name).click(),
    click: (text, within = "main") => found(text, within).first().click(),
    sees: (text, within = "main") => found(text, within).first().waitFor(),
    seesNo: (text, within = "main") => until(async () => (await found(text, within).count()) === 0),
    /** Waits for a row of a table whose cells, joined by spaces, match. */
    seesRow: (pattern) =>
      until(async () => {
        const rows = await page.locator("main tr").allInnerTexts();
        assert.match(
          rows.map((row) => row.replace(/\s+/g, " ").trim()).join("\n"),
          new RegExp(pattern, "m"),
        );
        return true;
      }),
    submit: async (text, field = page.getByRole("searchbox").first()) => {
      await field.fill(text);
      await field.press("Enter");
    },
    logIn: async (user, password) => {
      await page.getByLabel("User").fill(user);
      await page.getByLabel("Password").fill(password);
      await page.keyboard.press("Enter");
    },
    hasNoMarkup: async () => assert.equal(await page.locator("main :is(script, img)").count(), 0),
  };
}

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
