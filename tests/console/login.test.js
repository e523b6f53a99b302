// Logging in and out, and what the console says to bad input.

import assert from "node:assert/strict";
import { test } from "node:test";
import { openPage, russet } from "./support.js";

test("a wrong password is called wrong, and a user can log out", async (t) => {
  const { client, site } = await russet(t);
  await client.set("private", "data");
  await client.config("SET", "requirepass", "se:crét");
  const { page, open, sees, seesNo, logIn, press } = await openPage(t);
  await open(site, "keys", { name: "private" });
  await logIn("", "guess");
  await sees("the password is wrong");
  await logIn("", "se:crét");
  await sees("data", ".value pre");
  await page.reload();
  await sees("data", ".value pre");

  await press("Log out");
  await page.getByLabel("Password").waitFor();
  await seesNo("private");
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);

  await logIn("default", "se:crét");
  await sees("Throughput");
  await client.config("SET", "requirepass", "another");
  await sees("The login no longer works");
});

test("a user without INFO lands on a view that it may use, and leaves no refusals", async (t) => {
  const { client, site } = await russet(t);
  await client.set("app:1", "mine");
  await client.acl("SETUSER", "app", "on", ">secret", "~app:*", "+@read");
  await client.config("SET", "requirepass", "another");
  const { page, sees, logIn, views, click } = await openPage(t);
  await page.goto(site);
  await logIn("app", "secret");
  await click("app:1", ".keys");
  await sees("mine", ".value");
  assert.deepEqual(await views(), ["Memory", "Keys", "Search"]);
  assert.deepEqual(await client.acl("LOG"), []);
});

test("bad input gets a sentence, and not a parser's error", async (t) => {
  const { client, site } = await russet(t);
  await client.call("JSON.SET", "doc", "$", '{"a":1}');
  await client.call("FT.CREATE", "shop", "SCHEMA", "name", "TEXT");
  const { page, open, sees } = await openPage(t);
  for (const [view, parameters, text] of [
    ["keys", { db: "x" }, "must be whole numbers."],
    ["memory", { db: "99" }, "This server has no database with that number."],
    ["events", { db: "-1" }, "must be whole numbers."],
    ["keys", { name: "doc", path: "$.a[" }, "This is not a path. One looks like"],
    ["keys", { name: "doc", path: ".b" }, "The document has nothing at this path."],
    ["keys", { name: "gone" }, "There is no such key."],
    ["search", { name: "shop", query: "@size:[1 2]" }, "This index has no field “size”."],
    ["search", { name: "shop", query: "(shoes" }, "The query is not understood"],
    ["search", { name: "nothing", query: "*" }, "There is no such index."],
  ]) {
    await open(site, view, parameters);
    await sees(text);
    assert.doesNotMatch(
      await page.locator("main").innerText(),
      /ERR|SEARCH_|deserial|offset|position/,
    );
  }
});
