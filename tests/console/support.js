// Servers on free ports, and a browser. Each function takes what to register its ending with.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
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

export async function freePort() {
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const { port } = listener.address();
  await once(listener.close(), "close");
  return given.has(port) ? freePort() : given.add(port) && port;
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

/** Returns the function that kills it. */
export function launch(t, program, args, cwd = folder()) {
  const child = spawn(program, args.map(String), { cwd, stdio: "ignore" });
  const ended = once(child, "exit");
  const stop = () => {
    child.kill("SIGKILL");
    return ended;
  };
  t.after(stop);
  return stop;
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
  const stop = launch(t, program, ["conf", ...args], dir);
  const client = connect(t, port);
  await until(() => client.ping());
  return { port, client, stop, url: `redis://127.0.0.1:${port}` };
}

export async function russet(t, config = "", ...args) {
  const port = await freePort();
  const server = await serve(t, SERVER, args, `http-port ${port}\n${config}\n`);
  return { ...server, site: `http://127.0.0.1:${port}` };
}

export const redis = (t, config) => serve(t, join(REDIS_BIN, "redis-server"), [], config);

/** Three primaries and a replica, each made by `start`. Returns the first. */
export async function cluster(t, start) {
  const nodes = [];
  for (const slots of [[0, 5460], [5461, 10922], [10923, 16383], null]) {
    const bus = await freePort();
    const config = `cluster-enabled yes\ncluster-port ${bus}\n`;
    const node = await start(t, config);
    if (slots) await node.client.cluster("ADDSLOTSRANGE", ...slots);
    for (const { client } of nodes) await client.cluster("MEET", "127.0.0.1", node.port, bus);
    nodes.push(node);
  }
  const [first, , , replica] = nodes.map(({ client }) => client);
  await until(async () => replica.cluster("REPLICATE", await first.cluster("MYID")));
  await until(async () => (await first.cluster("NODES")).includes("slave"));
  for (const { client } of nodes)
    await until(async () => /state:ok/.test(await client.cluster("INFO")));
  return nodes[0];
}

export const analyze = (source, format) =>
  execFileSync(SERVER, ["analyze", "--format", format, source], { encoding: "utf8" });

/** Returns the address of the HTML report, as a file. */
export function htmlReport(source) {
  const path = join(folder(), "report.html");
  writeFileSync(path, analyze(source, "html"));
  return `file://${path}`;
}

/** A page, and the list of what has gone wrong in it. */
export async function openPage(t, options = {}) {
  const executablePath = execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({
    executablePath,
    args: ["--disable-gpu", "--disable-quic"],
  });
  t.after(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1360, height: 900 }, ...options });
  page.setDefaultTimeout(PATIENCE);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(`a dialog: ${dialog.message()}`));
  page.on("console", (message) => {
    const isRefusal = message.text().startsWith("Failed to load resource");
    if (message.type() === "error" && !isRefusal) faults.push(message.text());
  });
  page.on("request", (request) => {
    if (!/^(file:|http:\/\/127\.0\.0\.1:)/.test(request.url())) faults.push(request.url());
  });
  return { page, faults };
}
