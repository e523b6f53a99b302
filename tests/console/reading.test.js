// Finding a key, reading all of its value, and coming back to the same place.

import assert from "node:assert/strict";
import { test } from "node:test";
import { connect, openPage, russet, times, until } from "./support.js";

const jump = (page, submit, number) => submit(String(number), page.getByLabel("Page"));

test("a key is found by the name that is shown", async (t) => {
  const { client, site } = await russet(t);
  const names = [
    "App\\Models\\User:1",
    "App\\Models\\Post:1",
    "arr[1]",
    "arr[2]",
    "arr2",
    "a*b",
    "a&b=#c",
  ];
  await client.mset(...names.flatMap((name) => [name, `value of ${name}`]));
  const { page, open, submit, click, sees } = await openPage(t);
  await open(site, "keys");
  await sees("7 keys");
  const listed = () => page.locator(".keys .mono").allInnerTexts();
  const finds = async (typed, expected) => {
    await submit(typed);
    await until(async () => (await listed()).join() === expected.join());
  };
  const shown = await listed();
  for (const name of shown.filter((name) => name !== "arr[2]")) await finds(name, [name]);
  await finds("App\\Models\\*", shown.slice(0, 2));
  await finds("App\\Models\\User:1", [shown[1]]);
  await click(shown[1], ".keys");
  await sees("value of App\\Models\\User:1", ".value");
  await finds("arr[2]", ["arr2", "arr[2]"]);
});

test("a TTL is exact and counts down, and scores and members' TTLs keep to one line", async (t) => {
  const { client, site, freeze } = await russet(t);
  const long = "a long member ".repeat(30);
  await client.zadd("board", 1234567.125, long, 2, "lasting");
  await client.hset("hash", "field", long);
  await client.sadd("set", long);
  await client.call("ZEXPIRE", "board", 9000, "MEMBERS", 1, long);
  await client.call("HEXPIRE", "hash", 9000, "FIELDS", 1, "field");
  await client.call("SEXPIRE", "set", 9000, "MEMBERS", 1, long);
  await client.expire("board", 9000);
  const { page, open, sees, seesRow } = await openPage(t);
  const lineCounts = () =>
    page
      .locator(".value td.number > *")
      .evaluateAll((all) => all.map((it) => it.getClientRects().length));
  for (const [name, row, cells] of [
    ["hash", "^field a long .* 2h 2\\dm \\d+s$", 1],
    ["set", "^a long .* 2h 2\\dm \\d+s$", 1],
    ["board", "^1 a long .* 1234567.125 2h 2\\dm \\d+s$", 4],
  ]) {
    await open(site, "keys", { name });
    await seesRow(row);
    for (const width of [390, 1360]) {
      await page.setViewportSize({ width, height: 900 });
      assert.deepEqual(await lineCounts(), Array(cells).fill(1));
    }
  }
  await seesRow("^0 lasting 2 none$");
  await sees(/expires in 2h 2\dm \d+s/);
  // No answer comes from here on, so it is the page that counts.
  freeze();
  const seen = new Set();
  await until(async () => seen.add(await page.locator(".facts .countdown").innerText()).size > 2);
});

test("a stream shows its newest entries first, and its groups, consumers and pending entries", async (t) => {
  const { client, site } = await russet(t);
  await client
    .pipeline(times(750, (index) => ["xadd", "jobs", `${index + 1}-0`, "n", index + 1]))
    .exec();
  await client.xgroup("CREATE", "jobs", "packers", 0);
  await client.xreadgroup("GROUP", "packers", "ada", "COUNT", 3, "STREAMS", "jobs", ">");
  await client.xack("jobs", "packers", "1-0");
  const { page, open, seesRow, press, submit, sees } = await openPage(t);
  await open(site, "keys", { name: "jobs" });
  await seesRow("^Group Consumers Pending Lag Last delivered\npackers 1 2 747 3-0$");
  await seesRow("^ada packers 2 ");
  await seesRow("^2-0 packers ada .* 1\n3-0 packers ada ");
  await seesRow("^ID Fields\n750-0 n: 750\n749-0 ");
  await press("Next");
  await seesRow("^ID Fields\n650-0 ");
  await jump(page, submit, 8);
  await seesRow("^ID Fields\n50-0 ");
  await sees("Rows 701–750 of 750");
});

test("every collection has a pager with a total, which can jump and survives a reload", async (t) => {
  const { client, site } = await russet(t);
  const items = times(450, (index) => `item-${index}`);
  await client.rpush("list", ...items);
  await client.sadd("set", ...items);
  await client.zadd("zset", ...items.flatMap((item, index) => [index, item]));
  await client.hset("hash", ...items.flatMap((item) => [item, 1]));
  await client.call("ARSET", "array", 1000, ...items);
  const { page, open, sees, submit, press } = await openPage(t);
  const shown = async (range) => {
    await sees(`Rows ${range} of 450`);
    return (await page.locator(".value tbody").innerText()).match(/item-\d+/g);
  };
  for (const name of ["list", "zset", "array", "hash", "set"]) {
    await open(site, "keys", { name });
    const seen = await shown("1–100");
    await press("Next");
    seen.push(...(await shown("101–200")));
    await jump(page, submit, 5);
    seen.push(...(await shown("401–450")));
    await jump(page, submit, 3);
    seen.push(...(await shown("201–300")));
    await press("Next");
    seen.push(...(await shown("301–400")));
    assert.deepEqual(seen.sort(), items.toSorted(), name);
  }
  const fourth = await shown("301–400");
  await page.reload();
  assert.deepEqual(await shown("301–400"), fourth);
  await page.goBack();
  await shown("201–300");
});

test("a long field opens, and a large document expands level by level", async (t) => {
  const { client, site } = await russet(t);
  const essay = `${"文 word ".repeat(10_000)}THE END`;
  await client.hset("hash", "essay", essay, "short", 1);
  const orders = times(3000, (id) => ({ id, note: "n".repeat(400) }));
  await client.call(
    "JSON.SET",
    "doc",
    "$",
    JSON.stringify({ title: "Shop", 'all "orders"': orders }),
  );
  const { page, open, sees, click, press, submit, seesRow } = await openPage(t);
  await open(site, "keys", { name: "hash" });
  await click("Open all");
  await sees("Bytes 1–65,536 of 90,007");
  const start = await page.locator(".value pre").textContent();
  await press("Next");
  await sees("THE END");
  assert.equal(start + (await page.locator(".value pre").textContent()), essay);
  await click("Back to the table");
  await seesRow("^short 1$");

  await open(site, "keys", { name: "doc" });
  await seesRow('^title "Shop" ');
  await click('all "orders"');
  await sees("Rows 1–100 of 3,000");
  await jump(page, submit, 30);
  await click(/^2999$/);
  await sees('"id": 2999');
  await page.reload();
  await sees('"id": 2999');
  await page.goBack();
  await sees("Rows 2,901–3,000 of 3,000");
  await click(/^\$$/, ".steps");
  await seesRow("^title ");
});

test("a tile or a prefix leads to its keys, and Reload and Back keep the place", async (t) => {
  const { client, site } = await russet(t);
  const names = times(300, (id) => [
    `user:${id}:cart`,
    `user:${id}:profile`,
    `job[a]:${id}`,
  ]).flat();
  await client.mset(...names.flatMap((name) => [name, "x".repeat(100)]));
  const { page, open, sees, click, press } = await openPage(t);
  const listsOnly = async (pattern) => {
    await page.locator(".keys .mono").first().waitFor();
    for (const name of await page.locator(".keys .mono").allInnerTexts())
      assert.match(name, pattern);
  };
  await open(site, "memory");
  await click("user:", ".treemap");
  await sees("user:", ".trail");
  await page.reload();
  await sees("user:", ".trail");
  await click("cart", ".treemap");
  await listsOnly(/^user:\d+:cart$/);
  await page.goBack();
  await sees("user:", ".trail");
  await click(/^job\[a\]:$/, '.card:has(h2:text("Prefixes"))');
  await listsOnly(/^job\[a\]:\d+$/);

  const total = page.locator(".browser footer span");
  const few = await total.innerText();
  await press("Load more");
  await until(async () => (await total.innerText()) !== few);
  const name = await page.locator(".keys .mono").first().innerText();
  await page.locator(".key").first().click();
  // A batch also ends by time, so it is the request for the second that shows it to be restored.
  await Promise.all([page.waitForRequest(/api\/keys\?.*cursor=[1-9]/), page.reload()]);
  await sees(name, ".value h2");
  await page.locator(".key[aria-current]", { hasText: name }).waitFor();
  assert.equal(await page.getByRole("searchbox").inputValue(), "job[a]:*");
  await page.goBack();
  await sees("Choose a key");
});

test("the filter of Clients ignores case, and a slow command links to its client", async (t) => {
  const { site, port } = await russet(t, "slowlog-log-slower-than 0");
  const worker = connect(t, port, { connectionName: "Mail-Worker" });
  await worker.get("letter");
  const { page, open, go, sees, submit, seesRow } = await openPage(t);
  await open(site, "clients");
  await submit("mAIL-w");
  await sees(/^1 client$/);
  await seesRow("Mail-Worker");
  await go("Slow log");
  await page.locator("tr", { hasText: "get letter" }).getByRole("link").click();
  await sees("1 client · Show all clients");
  await seesRow("Mail-Worker");
  worker.disconnect();
  await sees("This client has left");
});
