// Servers are killed, frozen and restarted under an open page, which must never look healthy then.

import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { cluster, connect, openPage, russet, until } from "./support.js";

const light = (page, state) => page.locator(`aside .status[data-state="${state}"]`).waitFor();

/** Waits until Topology gives each of the servers this state. */
async function marks(page, servers, state) {
  for (const { address } of servers) {
    const box = page.locator(".server", { has: page.getByText(address, { exact: true }) });
    await box.locator(`.status[data-state="${state}"]`).waitFor();
  }
}

test("a cluster that loses its majority is said to be down, and its dead nodes are marked", async (t) => {
  const nodes = await cluster(t, russet, { replicas: 3, config: "cluster-node-timeout 5000" });
  const { page, open, go, sees, seesNo } = await openPage(t);
  await open(nodes[0].site, "topology");
  await marks(page, nodes, "good");
  await light(page, "good");

  // Two of the three voters are among them, so the rest cannot agree that anybody has failed.
  const [dead, living] = [
    [1, 2, 5],
    [0, 3, 4],
  ].map((indexes) => indexes.map((it) => nodes[it]));
  dead[0].freeze();
  await Promise.all([dead[1].stop(), dead[2].stop()]);
  await marks(page, dead, "bad");
  await marks(page, living, "good");
  await sees("The cluster is down", ".banners");
  await sees("3 of 6 nodes are down", ".banners");
  await light(page, "bad");
  await go("Overview");
  await sees("The cluster is down", ".banners");

  dead[0].thaw();
  await Promise.all([dead[1].start(), dead[2].start()]);
  await go("Topology");
  await marks(page, nodes, "good");
  await seesNo("down", ".banners");
});

test("a sentinel lists its servers, marks the dead, and says when it cannot fail over", async (t) => {
  const primary = await russet(t);
  const follow = () => russet(t, `replicaof 127.0.0.1 ${primary.port}`);
  const replicas = [await follow(), await follow()];
  await until(async () => (await primary.client.info("replication")).split("online").length === 3);
  await until(async () => (await primary.client.wait(2, 100)) === 2);
  const watch = () =>
    russet(t, `sentinel monitor orders 127.0.0.1 ${primary.port} 2`, "--sentinel");
  const [own, ...peers] = [await watch(), await watch(), await watch()];
  const { page, open, sees, views } = await openPage(t);
  await open(own.site, "keys");
  await sees("2 of 2 replicas up · 3 of 3 sentinels up");
  assert.deepEqual(await views(), ["Topology", "Clients"]);
  await marks(page, [primary, ...replicas, ...peers], "good");
  await light(page, "good");

  await Promise.all(replicas.map(({ stop }) => stop()));
  await marks(page, replicas, "bad");
  await sees("No failover is possible for orders", ".banners");
  await sees("no replica that could be promoted", ".banners");
  await peers[0].stop();
  peers[1].freeze();
  await marks(page, peers, "bad");
  await sees("It takes 2 sentinels, and has 1 of 3", ".banners");
  await sees("0 of 2 replicas up · 1 of 3 sentinels up");
  await light(page, "bad");
  await primary.stop();
  await sees("The primary of orders is down", ".banners");
});

test("a frozen server is not answering, for any user, and leaves a gap in the charts", async (t) => {
  const { client, site, freeze, thaw } = await russet(t);
  await client.acl("SETUSER", "reader", "on", ">secret", "~*", "+@read");
  const [admin, reader] = [await openPage(t), await openPage(t)];
  await reader.page.goto(site);
  await reader.press("Log in");
  await reader.press("Cancel");
  await reader.sees("Throughput");
  await reader.press("Log in");
  await reader.logIn("reader", "secret");
  await reader.sees("User reader", "aside");
  await admin.page.goto(site);
  const curves = admin.page.locator('.chart[data-key="Memory"] g:last-of-type .curve');
  const ends = () =>
    curves.evaluateAll((all) =>
      all.map((it) => it.getBBox()).map(({ x, width }) => [x, x + width]),
    );
  await until(async () => (await ends()).some(([left, right]) => right > left));

  freeze();
  for (const { page, sees } of [admin, reader]) {
    await sees("Not answering", ".banners");
    await sees("Not answering", "aside");
    await light(page, "bad");
    const filter = await page.locator("main").evaluate((main) => getComputedStyle(main).filter);
    assert.equal(filter, "grayscale(1)");
  }
  const [, lastEnd] = (await ends()).at(-1);
  await until(async () => (await ends()).at(-1)[1] < lastEnd);

  thaw();
  for (const { page } of [admin, reader]) await light(page, "good");
  await admin.seesNo("Not answering", ".banners");
  const [before, after] = (await ends()).slice(-2);
  assert.ok(after[0] - before[1] > 10, `no gap between ${before} and ${after}`);
});

test("a silent replica is not green, nor is a replica whose primary is silent", async (t) => {
  const pair = async () => {
    const primary = await russet(t);
    return [primary, await russet(t, `replicaof 127.0.0.1 ${primary.port}`)];
  };
  const [[primary, silentReplica], [silentPrimary, replica]] = [await pair(), await pair()];
  const [above, below] = [await openPage(t), await openPage(t)];
  await above.open(primary.site, "topology");
  await below.open(replica.site, "topology");
  await marks(above.page, [silentReplica], "good");
  await marks(below.page, [silentPrimary], "good");

  silentReplica.freeze();
  silentPrimary.freeze();
  for (const { page, sees } of [above, below]) {
    await sees(/silent for \d+ s/, '.server:not([data-health="good"])');
    await sees(/silent for \d+ s/, ".banners");
    assert.equal(await page.locator('aside [data-state="good"]').count(), 0);
  }
  await Promise.all([silentReplica.stop(), silentPrimary.stop()]);
  await above.sees("disconnected", '.server[data-health="bad"]');
  await below.sees("link down", '.server[data-health="bad"]');
});

test("a server that is busy with a script is said to be so", async (t) => {
  const { client, site, port } = await russet(t, "busy-reply-threshold 50");
  await client.set("kept", "1");
  const { page, open, sees, seesNo } = await openPage(t);
  await open(site, "keys", { name: "kept" });
  await sees("1 byte", ".value");
  const script = connect(t, port)
    .eval("while true do end", 0)
    .catch(() => {});
  await sees("busy with a script", ".banners");
  await light(page, "bad");
  await sees("busy with a script. This is from", ".value");
  await sees("1 byte", ".value");
  await client.script("KILL");
  await script;
  await light(page, "good");
  await seesNo("busy", "body");
});

test("a snapshot that has failed is in the banner", async (t) => {
  const { client, site } = await russet(t);
  const { page, sees } = await openPage(t);
  await page.goto(site);
  await light(page, "good");
  const [, dir] = await client.config("GET", "dir");
  // A file cannot be renamed to the name of a folder.
  mkdirSync(join(dir, "dump.rdb"));
  await client.bgsave();
  await sees("The last snapshot has failed", ".banners");
  await light(page, "bad");
});

test("a view goes on while text is selected, and the selection stays", async (t) => {
  const { client, site } = await russet(t, "slowlog-log-slower-than 0");
  await client.set("chosen", "1");
  const { page, open, sees } = await openPage(t);
  await open(site, "slowlog");
  await page.getByText("set chosen 1").selectText();
  await client.set("later", "2");
  await sees("set later 2");
  assert.equal(await page.evaluate(() => getSelection().toString()), "set chosen 1");
});

test("every view keeps what it showed through a restart, and then goes on", async (t) => {
  const config =
    "appendonly yes\nappendfsync always\nnotify-keyspace-events KA\nslowlog-log-slower-than 0";
  const { client, site, stop, start } = await russet(t, config);
  await client.set("old:1", "old value");
  await client.call("FT.CREATE", "old-index", "SCHEMA", "name", "TEXT");
  await client.call("XNOTIFY", "CREATE", "old-rule", "MATCH", "x", "EVENTS", 1, "del");
  await client.call("HOTKEYS", "START", "METRICS", 1, "NET");
  await client.client("SETNAME", "old-client");
  const tabs = [];
  for (const [view, parameters, before, after] of [
    ["keys", { name: "old:1" }, ["old:1", "old value"], ["new:1", "new value"]],
    [
      "events",
      { pattern: "old:*" },
      ["Listening"],
      ["expire", "The feed broke off here", "persist"],
    ],
    ["overview", {}, ["db0"], ["db3"]],
    ["memory", {}, ["Memory by prefix"], ["Memory by prefix", "This database now has 2 keys"]],
    ["search", {}, ["old-index"], ["new-index"]],
    ["slowlog", {}, ["set old:1"], ["set new:1"]],
    ["hotkeys", {}, ["By traffic"], ["not being tracked"]],
    ["clients", {}, ["old-client"], ["new-client"]],
    ["rules", {}, ["old-rule"], ["new-rule"]],
    ["topology", {}, ["this server"], ["this server"]],
  ]) {
    const tab = {
      ...(await openPage(t, { viewport: { width: 900, height: 500 } })),
      before,
      after,
    };
    await tab.open(site, view, parameters);
    for (const text of before) await tab.sees(text);
    tabs.push(tab);
  }
  const events = tabs[1];
  await client.expire("old:1", 10_000);
  await events.seesRow("expire old:1");
  events.before = ["old:1"];

  await stop();
  for (const { sees, before } of tabs) {
    await sees("Not answering", ".banners");
    for (const text of before) await sees(text);
  }
  await events.sees("The feed has broken off");

  await start();
  await client.set("new:1", "1");
  await client.set("old:1", "new value", "KEEPTTL");
  await client.multi().select(3).set("far", "1").select(0).exec();
  await client.call("FT.CREATE", "new-index", "SCHEMA", "name", "TEXT");
  await client.call("XNOTIFY", "CREATE", "new-rule", "MATCH", "x", "EVENTS", 1, "del");
  await client.client("SETNAME", "new-client");
  await events.seesNo("The feed has broken off");
  await client.persist("old:1");
  for (const { page, sees, after } of tabs) {
    await light(page, "good");
    for (const text of after) await sees(text);
    await until(async () => (await page.locator(".stale").count()) === 0);
  }
});
