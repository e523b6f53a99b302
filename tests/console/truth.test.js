// Views that could mislead on a healthy server: Events, Memory, and the figures.

import assert from "node:assert/strict";
import { test } from "node:test";
import { cluster, openPage, russet, times, until } from "./support.js";

test("Events follows the setting, and says at once when it has dropped a burst", async (t) => {
  const { client, site } = await russet(t);
  const { open, sees, seesRow, page } = await openPage(t);
  const set = (classes) => client.config("SET", "notify-keyspace-events", classes);
  await open(site, "events");
  await sees("Keyspace events are off");
  await set("Ex");
  await sees("notify-keyspace-events is xE");
  await client.set("order:1", "unpaid", "PX", 1);
  await seesRow("expired order:1");

  for (const [classes, shown] of [
    ["KEA", "AKE"],
    ["E$", "$E"],
  ]) {
    await set(classes);
    await sees(`notify-keyspace-events is ${shown}.`);
    await client.mset(`under:${classes}`, 1, `after:${classes}`, 1);
    await sees(`after:${classes}`);
    assert.equal(await page.getByText(`under:${classes}`).count(), 1);
  }
  // No event follows the burst, so none can bring the news along.
  await client.mset(...times(3000, (index) => [`burst:${index}`, 1]).flat());
  await sees(/[\d,]+ events came too fast/);
  await set("");
  await sees("Keyspace events are off");
  await sees("burst:");

  // A feed that begins on the channels of keys has to change over.
  await set("KA");
  await page.reload();
  await sees("notify-keyspace-events is AK");
  await set("Ex");
  await sees("notify-keyspace-events is xE");
  await client.set("order:2", "unpaid", "PX", 1);
  await seesRow("expired order:2");
});

test("Memory names the databases that have keys, and notices new ones", async (t) => {
  const { client, site } = await russet(t);
  await client.multi().select(5).mset("far:1", 1, "far:2", 2).select(0).exec();
  const { page, open, sees, click, press } = await openPage(t);
  await open(site, "memory");
  await sees("No keys in database 0");
  await sees("db5 (2 keys)");
  await click("db5");
  await sees("far:", ".treemap");
  await page.goBack();
  await sees("No keys in database 0");
  await client.mset("near:1", 1, "near:2", 2);
  await sees("near:", ".treemap");
  await client.mset(...times(50, (index) => [`late:${index}`, 1]).flat());
  await sees("now has 52 keys, and had 2");
  await press("Analyse again");
  await sees("late:", ".treemap");
});

test("the console's commands are in no figure, and a hit rate is not rounded up", async (t) => {
  const { client, site } = await russet(t, "slowlog-log-slower-than 0");
  await client.mset(...times(300, (index) => [`key:${index}`, "value"]).flat());
  await client.multi().call("HOTKEYS", "START", "METRICS", 1, "NET").exec();
  await client.config("RESETSTAT");
  await client.slowlog("RESET");
  const { page, open, go, sees } = await openPage(t);
  await open(site, "keys", { name: "key:7" });
  await sees("value", ".value pre");
  await go("Memory");
  await sees("key:", ".treemap");
  await go("Hot keys");
  await sees("No keys yet");
  await go("Slow log");
  await sees("slowlog RESET");
  assert.equal(await page.locator("tbody tr").count(), 1);
  await go("Overview");
  await sees("No reads");
  await sees(/^0$/, '.chart[data-key="Throughput"] .legend');
  const stats = await client.info("stats", "commandstats");
  assert.match(stats, /keyspace_hits:0\r\nkeyspace_misses:0\r\n/);
  assert.deepEqual(stats.match(/cmdstat_[^:]+/g).sort(), [
    "cmdstat_config|resetstat",
    "cmdstat_slowlog|reset",
  ]);

  // However many of these fall into a second, their share of hits is the same.
  await until(async () => {
    await client.mget(...times(249, (index) => `key:${index}`), "missing");
    return (await page.locator('.chart[data-key="Hit rate"] .legend b').innerText()) === "99.6%";
  });
});

test("in a cluster, a view says that it covers one node, and slot moves are shown", async (t) => {
  const [source, target, third] = await cluster(t, russet, { replicas: 0 });
  await source.client.set("{b}:mine", "in slot 3300");
  const { page, open, go, sees, click, submit, seesRow } = await openPage(t);
  await page.goto(source.site);
  for (const [view, text] of [
    ["Overview", "db0"],
    ["Memory", "{b}:"],
    ["Keys", "{b}:mine"],
  ]) {
    await go(view);
    await sees(text);
    await sees(`covers one node of the cluster: ${source.address}, whose shard has 5,461 of`);
  }
  await click("{b}:mine");
  await sees("in slot 3300", ".value");
  await submit("{a}:theirs");
  await sees(`This key belongs to the node ${third.address}.`);
  await source.client.call("FT.CREATE", "shop", "SCHEMA", "name", "TEXT");
  await source.client.hset("{b}:boots", "name", "boots");
  await third.client.hset("{a}:boots", "name", "boots");
  await open(source.site, "search", { query: "boots" });
  await seesRow("^shop ready HASH 2 ");
  await sees("2 documents in");
  await page.goBack();
  await click("2 other shards");
  await sees("16,384 of 16,384 slots");

  await target.client.cluster("SETSLOT", 100, "IMPORTING", source.id);
  await source.client.cluster("SETSLOT", 100, "MIGRATING", target.id);
  await seesRow(`^100 ${source.address} ${target.address} migrating`);
  await open(target.site, "topology");
  await seesRow(`^100 ${source.address} ${target.address} importing`);
  for (const { client } of [source, target]) await client.cluster("SETSLOT", 100, "STABLE");

  await target.client.client("PAUSE", 600_000, "WRITE");
  await target.client.cluster("MIGRATION", "IMPORT", 3000, 3300);
  await seesRow(`^3000-3300 ${source.address} ${target.address} (waiting|copying|catching up)`);
  await sees("3000-3300", '.card:has(h2:text("in progress"))');
  await target.client.client("UNPAUSE");
  await seesRow("^3000-3300 .* completed");
  await sees("None.", '.card:has(h2:text("in progress"))');
});
