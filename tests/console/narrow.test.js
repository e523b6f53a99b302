// The layout on a phone, 390 pixels wide.

import assert from "node:assert/strict";
import { test } from "node:test";
import { connect, NARROW, openPage, russet, times, until } from "./support.js";

const { width: WIDTH, height: HEIGHT } = NARROW.viewport;
const LONG = "a-rather-long-name-for-a-small-screen";

async function isWithinWidth(locator) {
  await locator.waitFor();
  const { left, right, isCut } = await locator.evaluate((node) => {
    const { left, right } = node.getBoundingClientRect();
    const frame = node.closest(".scroll, .keys").getBoundingClientRect();
    return { left, right, isCut: left < frame.left - 1 || right > frame.right + 1 };
  });
  assert.ok(left >= 0 && right <= WIDTH && !isCut, `${locator} is from ${left} to ${right}`);
}

test("a refresh does not reset the scroll", async (t) => {
  const { site, port } = await russet(t);
  await Promise.all(times(30, (index) => connect(t, port, { connectionName: `c${index}` }).ping()));
  const { page, open, sees } = await openPage(t, NARROW);
  await open(site, "clients");
  await sees("c29");
  const table = page.locator(".scroll");
  await table.evaluate((node) => {
    node.scrollLeft = 120;
    scrollTo(0, 400);
  });
  await connect(t, port, { connectionName: "newcomer" }).ping();
  await sees("newcomer");
  assert.deepEqual(await table.evaluate((node) => [node.scrollLeft, scrollY]), [120, 400]);
});

test("a name and its size are visible together, and no view is wider than the screen", async (t) => {
  const { client, site, port } = await russet(t, "slowlog-log-slower-than 0");
  await client.call("HOTKEYS", "START", "METRICS", 1, "NET");
  await client.set(`${LONG}:${LONG}:1`, "x".repeat(5000), "EX", 900_000);
  await client.call("FT.CREATE", LONG, "SCHEMA", LONG, "TEXT");
  await client.call("XNOTIFY", "CREATE", LONG, "MATCH", `${LONG}${LONG}`, "EVENTS", 1, "del");
  await connect(t, port, { connectionName: LONG }).ping();
  const { page, open, sees } = await openPage(t, NARROW);
  for (const [view, rows] of [
    ["memory", '.card:has(h2:text("Biggest keys")) tr'],
    ["memory", '.card:has(h2:text("Prefixes")) tr'],
    ["keys", ".key"],
    ["clients", "tr"],
    ["hotkeys", "tr"],
    ["search", "tr"],
  ]) {
    await open(site, view);
    await page.locator("h1").getByText(view.slice(0, 3)).waitFor();
    const row = page.locator(rows, { hasText: LONG }).first();
    await isWithinWidth(row.getByText(LONG));
    await isWithinWidth(
      row
        .getByText(/^[\d.,]+ K?B$/)
        .filter({ visible: true })
        .last(),
    );
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), WIDTH, view);
  }
  for (const [view, text] of [
    ["overview", "db0"],
    ["slowlog", "FT.CREATE"],
    ["events", "are off"],
    ["rules", LONG],
    ["topology", "this server"],
  ]) {
    await open(site, view);
    await sees(text);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), WIDTH, view);
  }
});

test("a tapped key's value comes into view", async (t) => {
  const { client, site } = await russet(t);
  await client.mset(...times(60, (index) => [`key:${index}`, `value ${index}`]).flat());
  const { page, open } = await openPage(t, NARROW);
  await open(site, "keys");
  await page.getByText("key:10", { exact: true }).tap();
  await until(async () => {
    const { y, height } = await page.getByText("value 10").boundingBox();
    return y >= 0 && y + height <= HEIGHT / 2;
  });
});
