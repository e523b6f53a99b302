// ioredis as a writer to a cluster; see programs.py and writers.py.

import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { Cluster } from "ioredis";

const MAX_WRITES = 100_000;
const MAX_ERRORS = 10;

const state = { acknowledged: 0, errors: [] };
let stopped = false;
let writing;

async function write(tags, addresses) {
  const cluster = new Cluster(addresses.map((address) => `redis://${address}`));
  cluster.on("error", (error) => console.error(`ioredis: ${error}`));
  while (!stopped && state.acknowledged < MAX_WRITES) {
    const number = state.acknowledged;
    try {
      await cluster.sadd(
        `{${tags[number % tags.length]}}:ioredis:${Math.floor(number / 128)}`,
        number,
      );
      state.acknowledged += 1;
      await sleep(5);
    } catch (error) {
      state.errors = [...state.errors, String(error)].slice(-MAX_ERRORS);
      await sleep(100);
    }
  }
  cluster.disconnect();
}

for await (const line of createInterface({ input: process.stdin })) {
  const [request, , tags, ...addresses] = line.split(" ");
  if (request === "write") writing = write(tags.split(","), addresses);
  if (request === "stop") {
    stopped = true;
    await writing;
  }
  console.log(JSON.stringify({ ioredis: state }));
}
process.exit();
