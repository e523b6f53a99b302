import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { FlowProducer, Queue, QueueEvents, Worker } from "bullmq";
import { open } from "./server.js";

/** A queue of the test's own. All that is made through it is closed with the test. */
async function setUp(t, name) {
  const connection = open({ maxRetriesPerRequest: null });
  const made = [];
  const keep = (part) => made[made.push(part) - 1];
  t.after(async () => {
    for (const part of made.reverse()) await part.close();
    connection.disconnect();
  });
  const queue = keep(new Queue(name, { connection }));
  const events = keep(new QueueEvents(name, { connection, lastEventId: "0" }));
  await events.waitUntilReady();
  return {
    queue,
    events,
    flows: () => keep(new FlowProducer({ connection })),
    work: (process, options) => keep(new Worker(name, process, { connection, ...options })),
    results: (jobs) => Promise.all(jobs.map((job) => job.waitUntilFinished(events))),
  };
}

async function waitUntil(condition) {
  while (!(await condition())) await sleep(20);
}

test("two workers do each job once", async (t) => {
  const { queue, events, work, results } = await setUp(t, "squares");
  events.setMaxListeners(0);
  queue.setMaxListeners(0);
  const [numbers, done] = [[...Array(200).keys()], []];
  const square = async (job) => {
    done.push(job.data.n);
    return job.data.n ** 2;
  };
  work(square, { concurrency: 5 });
  work(square, { concurrency: 5 });
  const jobs = await queue.addBulk(numbers.map((n) => ({ name: "square", data: { n } })));
  assert.deepEqual(
    await results(jobs),
    numbers.map((n) => n ** 2),
  );
  assert.deepEqual(
    done.sort((a, b) => a - b),
    numbers,
  );
  assert.equal(await queue.getCompletedCount(), 200);
  await waitUntil(async () => (await queue.getWorkers()).length === 2);
});

test("priorities order jobs, and a duplicate is dropped", async (t) => {
  const { queue, work, results } = await setUp(t, "priorities");
  const [jobs, order] = [[], []];
  for (const priority of [3, 1, 2]) {
    jobs.push(await queue.add("job", {}, { priority, deduplication: { id: `p${priority}` } }));
  }
  await queue.add("job", {}, { priority: 1, deduplication: { id: "p1" } });
  assert.equal(await queue.getPrioritizedCount(), 3);
  work(async (job) => order.push(job.opts.priority));
  await results(jobs);
  assert.deepEqual(order, [1, 2, 3]);
});

test("a delayed job is not early", async (t) => {
  const { queue, work, results } = await setUp(t, "delays");
  work(async () => Date.now());
  const job = await queue.add("job", {}, { delay: 300 });
  const [started] = await results([job]);
  assert.ok(started >= job.timestamp + 300);
});

test("a job is retried with backoff until its attempts are used up", async (t) => {
  const { queue, work, results } = await setUp(t, "retries");
  work(async (job) => {
    if (job.attemptsMade < 2) throw new Error("库存不足");
    await job.updateProgress(100);
    await job.log("done");
    return job.attemptsMade;
  });
  const backoff = { type: "exponential", delay: 20 };
  const patient = await queue.add("job", {}, { attempts: 3, backoff });
  assert.deepEqual(await results([patient]), [2]);
  assert.equal((await queue.getJob(patient.id)).progress, 100);
  assert.deepEqual(await queue.getJobLogs(patient.id), { logs: ["done"], count: 1 });
  const hasty = await queue.add("job", {}, { attempts: 2, backoff });
  await assert.rejects(results([hasty]), /库存不足/);
  assert.equal(await hasty.getState(), "failed");
});

test("a parent gets its children's results", async (t) => {
  const { flows, work, results } = await setUp(t, "flows");
  work(async (job) => job.data.n ?? Object.values(await job.getChildrenValues()).sort());
  const children = [1, 2, 3].map((n) => ({ name: "child", queueName: "flows", data: { n } }));
  const { job } = await flows().add({ name: "parent", queueName: "flows", data: {}, children });
  assert.deepEqual(await results([job]), [[1, 2, 3]]);
});

test("a scheduler repeats a job", async (t) => {
  const { queue, work } = await setUp(t, "schedules");
  work(async () => {});
  await queue.upsertJobScheduler("tick", { every: 100, limit: 3 });
  await waitUntil(async () => (await queue.getCompletedCount()) === 3);
  assert.equal(await queue.getDelayedCount(), 0);
});

test("the job of a worker that died goes to another", async (t) => {
  const { queue, events, work, results } = await setUp(t, "stalls");
  const job = await queue.add("job", {});
  const dying = work(null, { lockDuration: 200, stalledInterval: 100 });
  assert.equal((await dying.getNextJob("token")).id, job.id);
  const stalled = once(events, "stalled");
  work(async () => "rescued", { stalledInterval: 100 });
  assert.equal((await stalled)[0].jobId, job.id);
  assert.deepEqual(await results([job]), ["rescued"]);
});

test("a paused queue holds its jobs, and an obliterated one leaves none", async (t) => {
  const { queue, work, results } = await setUp(t, "pauses");
  await queue.pause();
  const job = await queue.add("job", {});
  assert.equal(await work(null).getNextJob("token", { block: false }), undefined);
  await queue.resume();
  work(async () => "done");
  assert.deepEqual(await results([job]), ["done"]);
  await queue.obliterate();
  assert.equal(await queue.getJob(job.id), undefined);
});
