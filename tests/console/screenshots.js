// Pictures every view in both themes, on made-up data: screenshots.js FOLDER [SECONDS OF LOAD]

import { randomBytes, randomInt } from "node:crypto";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { cluster, connect, htmlReport, openPage, russet } from "./support.js";

const [out, seconds = 60] = process.argv.slice(2);
const noise = (bytes) => randomBytes(bytes / 2).toString("hex");
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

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

test("screenshots", async (t) => {
  const { client, site, port, url } = await russet(t, "notify-keyspace-events KA\nmaxmemory 64mb");
  const replicas = [
    await russet(t, `replicaof 127.0.0.1 ${port}`),
    await russet(t, `replicaof 127.0.0.1 ${port}`),
  ];
  await client.pipeline(shop()).exec();
  await client.config("RESETSTAT");
  await client.keys("*");
  await client.zrange("rank:weekly", 0, "-1", "WITHSCORES");
  await connect(t, port, { connectionName: "notifier" }).subscribe("news");
  connect(t, port, { connectionName: "worker-1" })
    .blpop("jobs", 0)
    .catch(() => {});
  const { page } = await openPage(t, { viewport: { width: 1360, height: 1020 } });
  const shoot = async (name, fullPage = false) => {
    await sleep(700);
    for (const colorScheme of ["light", "dark"]) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: join(out, `${name}-${colorScheme}.png`), fullPage });
    }
  };
  const load = async (millis) => {
    for (const began = Date.now(); Date.now() - began < millis; await sleep(50)) {
      await client.pipeline(traffic(Date.now())).exec();
    }
  };

  await page.goto(site);
  await load(seconds * 1000);
  await Promise.all([shoot("overview"), load(2500)]);
  await page.goto(`${site}/#memory`);
  await page.locator(".treemap").waitFor();
  await shoot("memory");
  await page.locator("summary").first().click();
  await shoot("memory-all", true);
  for (const name of [
    "订单:7",
    "user:7:profile",
    "queue:orders",
    "rank:weekly",
    "cache:product:7",
  ]) {
    await page.goto(`${site}/#keys?${new URLSearchParams({ name })}`);
    await shoot(`keys-${name.split(":")[0]}`);
  }
  for (const view of ["slowlog", "clients", "topology", "events"]) {
    await page.goto(`${site}/#${view}`);
    await load(500);
    await shoot(view);
  }
  await page.goto(`${(await cluster(t, russet)).site}/#topology`);
  await shoot("cluster");
  await page.goto(htmlReport(url));
  await shoot("report");
  for (const view of ["topology", "events"]) {
    await page.goto(`${replicas[0].site}/#${view}`);
    await shoot(`replica-${view}`);
  }
  await page.setViewportSize({ width: 420, height: 900 });
  await page.goto(`${replicas[0].site}/#overview`);
  await shoot("narrow");
  await replicas[0].stop();
  await sleep(1500);
  await shoot("unreachable");
});
