import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { cluster, folder, freePort, launch, russet, until } from "./support.js";

/** The exit code of promtool when it has parsed its input, and has remarks on style. */
const HAS_REMARKS = 3;

/** The metrics that redis_exporter has gained since Debian's release of it, by type. */
const NEWER = {
  histogram: "commands_latencies_usec",
  counter: `acl_access_denied_auth_total acl_access_denied_channel_total acl_access_denied_cmd_total
    acl_access_denied_key_total client_output_buffer_limit_disconnections_total
    client_query_buffer_limit_disconnections_total evicted_clients_total evicted_scripts_total
    expired_subkeys_total net_repl_input_bytes_total net_repl_output_bytes_total`,
  gauge: `async_loading configured_hz hz max_clients mem_replication_backlog_bytes
    mem_total_replication_buffers_bytes memory_used_functions_bytes memory_used_scripts_eval_bytes
    memory_used_vm_eval_bytes memory_used_vm_functions_bytes memory_used_vm_total number_of_functions
    number_of_libraries pubsub_clients pubsubshard_channels rdb_last_load_expired_keys
    rdb_last_load_loaded_keys rdb_saves_total total_blocking_keys total_blocking_keys_on_nokey
    total_watched_keys watching_clients`,
};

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
  const servers = [primary, replica, sentinel, (await cluster(t, russet))[0]];
  await until(async () => /state=online/.test(await primary.client.info("replication")));
  const address = `127.0.0.1:${await freePort()}`;
  launch(t, "prometheus-redis-exporter", [
    "-redis.addr",
    primary.url,
    "-web.listen-address",
    address,
    "-include-system-metrics",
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
  for (const server of servers) theirs.push(await scrape(server));
  const known = new Map(theirs.flatMap((metrics) => [...shapes(metrics)]));
  const excused = theirs.flatMap(remarks);
  for (const [type, names] of Object.entries(NEWER))
    for (const name of names.split(/\s+/)) known.set(`redis_${name}`, [type]);
  for (const name of ["memory_used_vm_total", "rdb_saves_total"])
    excused.push(`redis_${name} non-counter metrics should not have "_total" suffix`);
  for (const { site } of servers) {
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
