import assert from "node:assert/strict";
import { Redis } from "ioredis";

assert.ok(process.env.REDIS_URL, "run this through tests/interop/run");

/** A client of the server under test. The caller disconnects it. */
export function open(options = {}) {
  return new Redis(process.env.REDIS_URL, options);
}
