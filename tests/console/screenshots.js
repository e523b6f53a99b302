// Pictures every view in both themes, wide and narrow, on made-up data:
// screenshots.js FOLDER [SECONDS OF LOAD]

import { randomBytes, randomInt } from "node:crypto";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { cluster, connect, htmlReport, NARROW, openPage, russet, times } from "./support.js";

const [out, seconds = 60] = process.argv.slice(2);
const noise = (bytes) => randomBytes(bytes / 2).toString("hex");

const ORDER = {
  id: 1042,
  paid: true,
  customer: { name: "李雷", tier: "gold" },
  items: [{ sku: "A-17", price: 19.9, count: 2 }],
  coupon: null,
};

const shop = () => [
  ...times(6000, () => ["set", `session:${noise(32)}`, noise(300), "EX", randomInt(600, 90_000)]),
  ...times(4000, (id) => [
    "hset",
    `user:${id}:profile`,
    "name",
    noise(12),
    "bio",
    noise(60),
    "city",
    "杭州",
  ]),
  ...times(2500, (id) => ["sadd", `user:${id}:follows`, ...times(60, () => randomInt(1e6))]),
  ...times(1200, (id) => ["rpush", `user:${id}:cart:items`, ...times(8, () => noise(16))]),
  ...times(900, (id) => ["set", `cache:product:${id}`, noise(2000), "EX", 3000]),
  ...times(70, (id) => ["set", `cache:page:${id}`, noise(16_000), "EX", 500]),
  ...times(500, () => ["set", `cache:search:${noise(40)}`, noise(1200), "EX", 400_000]),
  ...times(1500, (id) => ["call", "JSON.SET", `订单:${id}`, "$", JSON.stringify({ ...ORDER, id })]),
  ...times(6000, (id) => ["xadd", "queue:orders", "*", "order", id, "trace", noise(80)]),
  ...times(9000, (id) => ["zadd", "rank:weekly", randomInt(1e5), `player:${id}`]),
  ["xgroup", "CREATE", "queue:orders", "packers", 0],
  ["xreadgroup", "GROUP", "packers", "packer-1", "COUNT", 3, "STREAMS", "queue:orders", ">"],
  ...times(2000, (id) => [
    "call",
    "TS.ADD",
    "heat:hall",
    1.79e12 + id * 60e3,
    18 + 4 * Math.sin(id / 230) + Math.random(),
  ]),
  ...times(40, (id) => ["call", "VADD", "faces", "VALUES", 4, id, 1, 2, 3, `face:${id}`]),
  ...times(8, (id) => ["call", "SADDEX", "online", 200 * (id + 1), `user:${id}`]),
  [
    "call",
    "JSON.SET",
    "catalog",
    "$",
    JSON.stringify({ title: "Spring", orders: times(900, () => ORDER) }),
  ],
  ["call", "FT.CREATE", "people", "PREFIX", 1, "user:", "SCHEMA", "name", "TEXT", "city", "TAG"],
  ["call", "XNOTIFY", "CREATE", "ended", "MATCH", "session:*", "EVENTS", 1, "expired"],
  ["xgroup", "CREATE", "ended", "auditors", 0, "MKSTREAM"],
  ["call", "HOTKEYS", "START", "METRICS", 2, "CPU", "NET"],
  ["call", "BF.RESERVE", "seen:emails", 0.01, 200_000],
  ["set", "<script>alert(1)</script>", "only text"],
  ["set", Buffer.from("\xac\xed\0\x05t\0\x04cart", "latin1"), randomBytes(90)],
];

function traffic(elapsed) {
  const size = 14 + Math.round(6 * Math.sin(elapsed / 9000)) + randomInt(3);
  return times(size, () => [
    ["get", `cache:product:${randomInt(1100)}`],
    ["hgetall", `user:${randomInt(4000)}:profile`],
    ["set", `session:${noise(32)}`, noise(300), "EX", randomInt(5, 60)],
  ]).flat();
}

const WIDE = { width: 1360, height: 1020 };

/** A page, with a function that takes its four pictures once it shows a text. */
async function camera(t) {
  const tab = await openPage(t, { viewport: WIDE });
  const shoot = async (name, text) => {
    await tab.sees(text, "body");
    for (const [shape, size] of Object.entries({ narrow: NARROW.viewport, wide: WIDE })) {
      await tab.page.setViewportSize(size);
      await sleep(300);
      for (const colorScheme of ["light", "dark"]) {
        await tab.page.emulateMedia({ colorScheme });
        const path = join(out, `${name}-${shape}-${colorScheme}.png`);
        await tab.page.screenshot({ path, fullPage: shape === "narrow" });
      }
    }
  };
  return { ...tab, shoot };
}

test("a primary", async (t) => {
  const config = "notify-keyspace-events KA\nmaxmemory 64mb";
  const { client, site, port, url, freeze, thaw } = await russet(t, config);
  const replica = await russet(t, `replicaof 127.0.0.1 ${port}`);
  await client.pipeline(shop()).exec();
  await client.config("RESETSTAT");
  await client.keys("*");
  await client.zrange("rank:weekly", 0, "-1", "WITHSCORES");
  await connect(t, port, { connectionName: "notifier" }).subscribe("news");
  connect(t, port, { connectionName: "worker-1" })
    .blpop("jobs", 0)
    .catch(() => {});
  const { page, open, sees, shoot, press } = await camera(t);
  const load = async (millis) => {
    for (const began = Date.now(); Date.now() - began < millis; await sleep(50)) {
      await client.pipeline(traffic(Date.now())).exec();
    }
  };

  await page.goto(site);
  await load(seconds * 1000);
  await Promise.all([shoot("overview", "Throughput"), load(2500)]);
  freeze();
  await shoot("frozen", "Not answering");
  thaw();
  await open(site, "memory");
  await shoot("memory", "Memory by prefix");
  for (const name of [
    "订单:7",
    "catalog",
    "user:7:profile",
    "queue:orders",
    "rank:weekly",
    "cache:product:7",
    "heat:hall",
    "faces",
    "online",
  ]) {
    await open(site, "keys", { name });
    await sees(name, ".value h2");
    await shoot(`keys-${name.split(":")[0]}`, "in memory");
  }
  await open(site, "search", { query: "@city:{杭州}" });
  await shoot("search", "documents in");
  for (const view of ["slowlog", "hotkeys", "clients", "rules", "topology", "events"]) {
    await open(site, view);
    await load(1000);
    await shoot(view, "Russet");
  }
  await open(replica.site, "topology");
  await shoot("replica", "link up");
  await press("Log in");
  await shoot("login", "Password");
  await page.goto(htmlReport(url));
  await shoot("report", "Key analysis");
});

test("a cluster", async (t) => {
  const nodes = await cluster(t, russet, { replicas: 3, config: "cluster-node-timeout 5000" });
  const [source, target] = nodes;
  const { open, shoot } = await camera(t);
  await source.client.set("{b}:cart", "3 items");
  await open(target.site, "keys");
  await shoot("cluster-keys", "No keys");
  await target.client.client("PAUSE", 600_000, "WRITE");
  await target.client.cluster("MIGRATION", "IMPORT", 3000, 3300);
  await open(target.site, "topology");
  await shoot("cluster", "3000-3300");
  await Promise.all([0, 2, 5].map((index) => nodes[index].stop()));
  await shoot("cluster-down", "The cluster is down");
});

test("a sentinel", async (t) => {
  const { port, client } = await russet(t);
  const replica = await russet(t, `replicaof 127.0.0.1 ${port}`);
  await client.wait(1, 0);
  const watch = () => russet(t, `sentinel monitor orders 127.0.0.1 ${port} 2`, "--sentinel");
  const [own, peer] = [await watch(), await watch(), await watch()];
  const { open, shoot } = await camera(t);
  await open(own.site, "topology");
  await shoot("sentinel", "1 of 1 replica up · 3 of 3");
  await Promise.all([replica.stop(), peer.stop()]);
  await shoot("sentinel-down", "No failover is possible");
});
