// The views of what Russet has beyond Redis's classic types.

import assert from "node:assert/strict";
import { test } from "node:test";
import { openPage, russet, times } from "./support.js";

const TAG = "<img src=x onerror=alert(1)>";

const run = async (client, script) => {
  for (const line of script.trim().split("\n")) await client.call(...line.trim().split(" "));
};

test("a time series has a chart that shows its spikes, and its samples", async (t) => {
  const { client, site } = await russet(t);
  await client.call("TS.CREATE", "heat", "LABELS", "room", "<img src=x>");
  const sample = (index) => ["heat", 1_700_000_000_000 + index * 1000, index === 700 ? 95 : -5];
  await client.call("TS.MADD", ...times(2000, sample).flat());
  const { page, open, sees, seesRow, click, hasNoMarkup } = await openPage(t);
  await open(site, "keys", { name: "heat" });
  await seesRow("^Time Timestamp Sample\n.* 1700001999000 -5$");
  await sees("Rows 1–100 of 2,000");
  await page.locator(".curve").first().waitFor({ state: "attached" });
  const plot = await page.locator(".chart svg").boundingBox();
  const boxes = await page
    .locator(".curve")
    .evaluateAll((all) => all.map((it) => it.getBoundingClientRect().toJSON()));
  for (const { top, bottom, width } of boxes) {
    assert.ok(top >= plot.y && bottom <= plot.y + plot.height && width > plot.width * 0.8);
  }
  assert.ok(boxes.some(({ height }) => height > plot.height / 3));
  await click("Properties");
  await sees("room <img src=x>");
  await hasNoMarkup();
});

test("every type that the server lists has a view", async (t) => {
  const { client, site } = await russet(t);
  await run(
    client,
    `ARSET array 7 seven
     JSON.SET json $ {"a":1}
     BF.RESERVE bloom 0.01 500
     CF.ADD cuckoo a
     CMS.INITBYDIM cms 200 4
     TOPK.RESERVE topk 3
     TOPK.ADD topk ada ada bo
     TDIGEST.CREATE tdigest
     TDIGEST.ADD tdigest 1 2 30
     TS.ADD timeseries 1000 1.5
     VADD vectorset VALUES 2 1 0.5 ada NOQUANT SETATTR {"age":36}
     FT.SUGADD suggest hello 1`,
  );
  const expected = {
    array: "seven",
    json: '"a": 1',
    bloom: "Capacity",
    cuckoo: "Number of buckets",
    cms: "width",
    topk: "ada",
    tdigest: "30",
    timeseries: "1.5",
    vectorset: '{"age":36}',
    suggest: "hello",
  };
  const { page, open, sees, click } = await openPage(t);
  await open(site, "keys");
  await sees("10 keys");
  const newTypes = (await page.locator("option").allInnerTexts()).slice(7);
  assert.deepEqual(newTypes.sort(), Object.keys(expected).sort());
  for (const [type, text] of Object.entries(expected)) {
    await page.getByLabel("Type").selectOption({ label: type });
    await sees(/^1 key$/);
    await click(type, ".keys");
    await sees(text, ".value .contents");
  }
});

test("search indexes show their state, and a query can be tried", async (t) => {
  const { client, site } = await russet(t);
  await run(
    client,
    `FT.CREATE archive PREFIX 1 old: SCHEMA name TEXT
     FT.CREATE shop PREFIX 1 p: SCHEMA name TEXT price NUMERIC`,
  );
  const product = (id) => ["hset", `p:${id}`, "name", `shoes ${TAG}`, "price", id];
  await client.pipeline(times(30, product)).exec();
  await client.hset("p:bad", "price", "dear");
  const { page, open, sees, seesRow, click, submit, press, hasNoMarkup } = await openPage(t);
  await open(site, "search");
  await seesRow("^archive ready HASH 0 ");
  await seesRow("^shop 1 failure HASH 30 ");
  await click("shop");
  await seesRow("^@price NUMERIC");
  await sees("left out is p:bad");
  await submit("shoes @price:[0 11]");
  await sees("12 documents in");
  await sees(TAG, ".query");
  await hasNoMarkup();
  await press("Next");
  await sees("Documents 11–12 of 12");
  await page.reload();
  await sees("Documents 11–12 of 12");
  await click(/^p:\d+$/, ".query");
  await sees("price", ".value");
});

test("XNOTIFY rules show their backlog", async (t) => {
  const { client, site } = await russet(t);
  await run(
    client,
    `XNOTIFY CREATE due MATCH order:* EVENTS 1 set WITHVALUE
     XNOTIFY CREATE spoiled MATCH cart:* EVENTS 1 set
     XGROUP CREATE due billing 0 MKSTREAM
     MSET order:1 a order:2 b order:3 c order:4 d order:5 e
     XREADGROUP GROUP billing ada COUNT 2 STREAMS due >`,
  );
  const { open, sees, seesRow, click } = await openPage(t);
  await open(site, "rules");
  await sees("set of order:*, with values");
  await seesRow("^Group Consumers Unread Pending\nbilling 1 3 2$");
  await sees("0 entries in the stream, and no consumer group reads it.");
  await run(client, "SET order:6 f\nSET spoiled text");
  await seesRow("^billing 1 4 2$");
  await sees("the events are lost");
  await click(/^due$/);
  await sees("key: order:6", ".value");
});

test("hot keys are ranked, and lead to their values", async (t) => {
  const { client, site } = await russet(t);
  const { open, sees, seesRow, click, hasNoMarkup } = await openPage(t);
  await open(site, "hotkeys");
  await sees("not being tracked");
  await run(client, "HOTKEYS START METRICS 2 CPU NET\nSET cold 1");
  await client.set(TAG, "hot".repeat(5000));
  await seesRow(`^Key Bytes\n<img .* KB\ncold \\d+ B$`);
  await sees("By time");
  await hasNoMarkup();
  await run(client, "HOTKEYS STOP");
  await sees("stopped");
  await click(TAG);
  await sees("hothot", ".value");
});
