import assert from "node:assert/strict";
import { once } from "node:events";
import { describe, test } from "node:test";
import { open } from "./server.js";

for (const protocol of [2, 3]) {
  function connect(t, options = {}) {
    const client = open({ protocol, ...options });
    t.after(() => client.disconnect());
    return client;
  }

  async function emptied(t, options) {
    const client = connect(t, options);
    await client.flushall();
    return client;
  }

  describe(`RESP${protocol}`, () => {
    test("values, binary ones too", async (t) => {
      const client = await emptied(t);
      assert.match(await client.client("INFO"), new RegExp(` resp=${protocol}\\b`));
      const bytes = Buffer.from([0, 255, 13, 10]);
      await client.set(bytes, bytes, "EX", 1000);
      assert.deepEqual(await client.getBuffer(bytes), bytes);
      await client.hset("user", { name: "李雷", age: 30 });
      assert.deepEqual(await client.hgetall("user"), { name: "李雷", age: "30" });
      await client.zadd("scores", 1.5, "a", 2, "b");
      assert.deepEqual(await client.zrange("scores", 0, -1, "WITHSCORES"), ["a", "1.5", "b", "2"]);
    });

    test("pipelines and transactions report each command's outcome", async (t) => {
      const client = await emptied(t);
      for (const batch of [client.pipeline(), client.multi()]) {
        const [set, push, incr] = await batch.set("n", 1).lpush("n", 1).incr("n").exec();
        assert.deepEqual(
          [set, incr],
          [
            [null, "OK"],
            [null, 2],
          ],
        );
        assert.match(push[0].message, /^WRONGTYPE/);
      }
      await client.watch("n");
      await connect(t).incr("n");
      assert.equal(await client.multi().set("n", 0).exec(), null);
    });

    test("automatic pipelining, and a scan as a stream", async (t) => {
      const client = await emptied(t, { enableAutoPipelining: true });
      const keys = Array.from({ length: 2000 }, (_, n) => `key:${n}`);
      await Promise.all(keys.map((key) => client.set(key, key)));
      const pages = await client.scanStream({ match: "key:*", count: 100 }).toArray();
      assert.deepEqual(new Set(pages.flat()), new Set(keys));
    });

    test("a script as a command, also after the server has forgotten it", async (t) => {
      const client = await emptied(t);
      const lua = "return redis.call('INCRBY', KEYS[1], ARGV[1])";
      client.defineCommand("add", { numberOfKeys: 1, lua });
      assert.equal(await client.add("sum", 2), 2);
      await client.script("FLUSH");
      assert.equal(await client.add("sum", 3), 5);
    });

    test("a subscriber comes back after it is cut off", async (t) => {
      const [client, subscriber] = [await emptied(t), connect(t)];
      const id = await subscriber.client("ID");
      await subscriber.psubscribe("news.*");
      const ready = once(subscriber, "ready");
      assert.equal(await client.client("KILL", "ID", id), 1);
      await ready;
      await subscriber.ping();
      const message = once(subscriber, "pmessage");
      assert.equal(await client.publish("news.tech", "hello"), 1);
      assert.deepEqual(await message, ["news.*", "news.tech", "hello"]);
    });

    test("a consumer group wakes, and acknowledges", async (t) => {
      const [client, reader] = [await emptied(t), connect(t)];
      await client.xgroup("CREATE", "orders", "packers", "$", "MKSTREAM");
      const read = reader.xreadgroup("GROUP", "packers", "a", "BLOCK", 0, "STREAMS", "orders", ">");
      const id = await client.xadd("orders", "*", "item", "tea");
      assert.deepEqual((await read).flat(Infinity), ["orders", id, "item", "tea"]);
      assert.equal(await client.xack("orders", "packers", id), 1);
    });
  });
}
