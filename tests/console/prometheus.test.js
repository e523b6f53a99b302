import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { folder, freePort, launch, russet, until } from "./support.js";

/** The exit code of promtool when it has parsed its input, and has remarks on style. */
const HAS_REMARKS = 3;

const text = async (url) => (await fetch(url)).text();

async function busyServer(t) {
  const server = await russet(
    t,
    "appendonly yes\nlatency-monitor-threshold 1\nenable-debug-command yes",
  );
  await server.client.multi().set("a", 1, "PX", 1).set("b", 1, "EX", 999).get("b").exec();
  await server.client.call("DEBUG", "SLEEP", "0.02");
  await assert.rejects(server.client.eval("return redis.error_reply('Q\"\\\\} x')", 0));
  await until(async () => /expired_keys:1/.test(await server.client.info("stats")));
  return server;
}

/** Each metric's type and the names of its labels. */
function shapes(metrics) {
  const types = [...metrics.matchAll(/^# TYPE (\S+) (\S+)/gm)];
  return new Map(
    types.map(([, name, type]) => {
      const labels = metrics.match(new RegExp(`^${name}\\{(.*)\\}`, "m"))?.[1] ?? "";
      return [name, [type, ...[...labels.matchAll(/(\w+)="/g)].map(([, label]) => label).sort()]];
    }),
  );
}

test("promtool parses the metrics, and their names are redis_exporter's", async (t) => {
  const primary = await busyServer(t);
  const replica = await russet(t, `replicaof 127.0.0.1 ${primary.port}`);
  const sentinel = await russet(t, `sentinel monitor m 127.0.0.1 ${primary.port} 1`, "--sentinel");
  await until(async () => /state=online/.test(await primary.client.info("replication")));
  const address = `127.0.0.1:${await freePort()}`;
  launch(t, "prometheus-redis-exporter", [
    "-redis.addr",
    primary.url,
    "-web.listen-address",
    address,
  ]);
  const remarks = (input) => {
    const { status, stderr } = spawnSync("promtool", ["check", "metrics"], {
      input,
      encoding: "utf8",
    });
    assert.ok(status === 0 || status === HAS_REMARKS, stderr);
    return stderr.split("\n").filter(Boolean);
  };

  const scrape = (server) => until(() => text(`http://${address}/scrape?target=${server.url}`));
  const theirs = [];
  for (const server of [primary, replica, sentinel]) theirs.push(await scrape(server));
  const known = new Map(theirs.flatMap((metrics) => [...shapes(metrics)]));
  const excused = theirs.flatMap(remarks);
  // Debian's redis_exporter is older than this metric, and Russet has no build id.
  known.set("redis_commands_latencies_usec", ["histogram"]);
  known.set(
    "redis_instance_info",
    known.get("redis_instance_info").filter((it) => it !== "redis_build_id"),
  );
  for (const { site } of [primary, replica, sentinel]) {
    const ours = await text(`${site}/metrics`);
    assert.deepEqual(
      remarks(ours).filter((remark) => !excused.includes(remark)),
      [],
    );
    const shared = [...shapes(ours)].filter(([name]) => !name.startsWith("russet_"));
    assert.ok(shared.length > 20);
    assert.deepEqual(
      shared,
      shared.map(([name]) => [name, known.get(name)]),
    );
  }
});

test("Prometheus scrapes them, as a user with few rights", async (t) => {
  const { client, site } = await busyServer(t);
  await client.acl(
    "SETUSER",
    "prometheus",
    "on",
    ">secret",
    "+info",
    "+latency|histogram",
    "+latency|latest",
    "+slowlog|len",
    "+slowlog|get",
  );
  await client.config("SET", "requirepass", "another");
  const job = {
    job_name: "russet",
    scrape_interval: "1s",
    basic_auth: { username: "prometheus", password: "secret" },
    static_configs: [{ targets: [new URL(site).host] }],
  };
  const [dir, address] = [folder(), `127.0.0.1:${await freePort()}`];
  writeFileSync(join(dir, "config"), JSON.stringify({ scrape_configs: [job] }));
  launch(
    t,
    "prometheus",
    ["--config.file=config", "--storage.tsdb.path=data", `--web.listen-address=${address}`],
    dir,
  );
  const value = async (query) => {
    const { data } = JSON.parse(
      await text(`http://${address}/api/v1/query?${new URLSearchParams({ query })}`),
    );
    return Number(data.result[0].value[1]);
  };

  await until(async () => (await value("up")) === 1);
  assert.equal(await value('redis_db_keys{db="db0"}'), 1);
  assert.equal(await value(`redis_errors_total{err=${JSON.stringify('Q"\\}')}}`), 1);
  assert.equal(await value("russet_expiry_lateness_seconds_count"), 1);
  assert.ok(
    (await value('histogram_quantile(0.5, redis_commands_latencies_usec_bucket{cmd="debug"})')) >
      16384,
  );
  assert.match(await client.info("stats"), /acl_access_denied_cmd:0/);
});
