// Every view once, on data that would do harm if it became markup.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  analyze,
  cluster,
  connect,
  htmlReport,
  openPage,
  redis,
  russet,
  until,
} from "./support.js";

const TAG = "<script>alert(1)</script>";
const IMAGE = '"><img src=x onerror=alert(2)>';

async function plant(client) {
  await client.set(TAG, IMAGE);
  await client.set(`${TAG}:${IMAGE}:1`, "x".repeat(50_000));
  await client.set("app:订单", "已支付");
  await client.set(Buffer.from("app:\xff", "latin1"), Buffer.from([0, 254]));
  await client.hset("app:hash", TAG, IMAGE);
  await client.rpush("app:list", ...Array.from({ length: 150 }, (_, index) => `item ${index}`));
  await client.sadd("app:set", "a member");
  await client.zadd("app:zset", 2.5, "a player");
  await client.xadd("app:stream", "7-1", "kind", "paid");
  await client.call("JSON.SET", "app:json", "$", JSON.stringify({ title: TAG, count: 4711 }));
  await client.call("BF.ADD", "app:bloom", "x");
}

test("every view shows the data, and shows it as text", async (t) => {
  const { client, site, port } = await russet(
    t,
    "notify-keyspace-events KA\nslowlog-log-slower-than 0\nslowlog-max-len 10000",
  );
  const replica = await russet(t, `replicaof 127.0.0.1 ${port}`);
  await plant(client);
  await connect(t, port, { connectionName: TAG }).ping();
  const { page, go, sees, hasNoMarkup } = await openPage(t);

  await page.goto(site);
  await sees("11", ".stat");
  await until(async () => {
    await client.get(TAG);
    return (await page.locator(".chart:has(.curve)").count()) === 4;
  });

  await go("Memory");
  await page.locator(".tile").getByText(`${TAG}:`).click();
  await sees(`${TAG}:`, ".trail");
  await sees(`${IMAGE}:`, ".treemap");
  await sees("Strings over 10,240 bytes");
  await hasNoMarkup();

  await go("Keys");
  for (const [name, text] of [
    [TAG, IMAGE],
    ["app:订单", "已支付"],
    ["app:\\xff", "\\x00\\xfe"],
    ["app:hash", TAG],
    ["app:set", "a member"],
    ["app:zset", "2.5"],
    ["app:stream", "kind: paid"],
    ["app:json", TAG],
    ["app:bloom", "Capacity"],
    ["app:list", "item 99"],
  ]) {
    await page.locator(".keys").getByText(name, { exact: true }).click();
    await page.locator(".value h2").getByText(name).waitFor();
    await sees(text, ".value .stack");
    await hasNoMarkup();
  }
  await page.getByRole("button", { name: "Next" }).click();
  await sees("item 149");
  await page.getByRole("searchbox").fill("app:?set");
  await page.keyboard.press("Enter");
  await sees(/^1 key$/);

  await client.get(TAG);
  await go("Slow log");
  await sees(`get ${TAG}`);
  await hasNoMarkup();
  await go("Clients");
  await sees(TAG);
  await hasNoMarkup();
  await go("Events");
  await sees("Listening");
  await client.del(TAG);
  await sees(TAG);
  await hasNoMarkup();
  await go("Topology");
  await sees(`127.0.0.1:${replica.port}`);
  await page.goto(`${replica.site}/#topology`);
  await sees("link up");
});

test("a user limited to one prefix sees nothing else", async (t) => {
  const { client, site } = await russet(t, "notify-keyspace-events KA");
  await plant(client);
  await client.acl(
    "SETUSER",
    "app",
    "on",
    ">sécret",
    "~app:*",
    "&__keyspace@0__:app:*",
    "+@read",
    "+@pubsub",
  );
  await client.config("SET", "requirepass", "another");
  const { page, open, go, sees, logIn } = await openPage(t);
  const seesNoOther = async () => assert.doesNotMatch(await page.content(), /alert\(/);

  await page.goto(site);
  await logIn("app", "sécret");
  await sees("User app", "aside");
  for (const view of [
    "Overview",
    "Slow log",
    "Hot keys",
    "Clients",
    "Rules",
    "Topology",
    "Events",
  ]) {
    await open(site, view.toLowerCase().replace(" ", ""));
    await page.getByRole("heading", { name: view }).waitFor();
    await sees("Not permitted");
  }
  await page.getByRole("searchbox").fill("app:*");
  await page.keyboard.press("Enter");
  await sees("Listening");
  await client.multi().append(TAG, "!").sadd("app:set", "more").exec();
  await sees("app:set");
  await seesNoOther();
  await go("Keys");
  await sees("9 keys");
  await seesNoOther();
  await go("Memory");
  await sees("app:", ".treemap");
  await seesNoOther();
  await page.goto(`${site}/#keys?${new URLSearchParams({ name: TAG })}`);
  await sees("Not permitted", ".value");
});

test("an empty server is said to be so", async (t) => {
  const { site } = await russet(t, "slowlog-log-slower-than -1");
  const { page, go, sees } = await openPage(t);
  await page.goto(site);
  for (const [view, text] of [
    ["Memory", "No keys in database 0"],
    ["Search", "No indexes"],
    ["Hot keys", "HOTKEYS START"],
    ["Rules", "No rules here"],
    ["Keys", "can see none"],
    ["Slow log", "No slow commands"],
    ["Events", "Keyspace events are off"],
    ["Topology", "It has no replicas"],
    ["Overview", "Every database is empty"],
  ]) {
    await go(view);
    await sees(text);
  }
});

test("the analyser lists the nodes of Redis's own cluster", async (t) => {
  const [{ url }] = await cluster(t, redis);
  const nodes = JSON.parse(analyze(url, "json")).cluster;
  assert.deepEqual(
    nodes.map(({ slots }) => slots.flat()),
    [[0, 5460], [5461, 10922], [10923, 16383], []],
  );
  assert.equal(nodes[3].primary, nodes[0].id);
});

test("the HTML report works offline", async (t) => {
  const { client, url } = await russet(t);
  await plant(client);
  const { page, sees, hasNoMarkup } = await openPage(t, { offline: true });
  await page.goto(htmlReport(url));
  await sees(`${TAG}:`, ".treemap");
  await sees("app:订单");
  await hasNoMarkup();
});
