"""The scoreboard's rows, by name. Each starts servers of its own."""

import subprocess
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from functools import partial
from subprocess import PIPE

from measure import LATENCY_RATE, SAMPLES, Bench, Figure, longest_wait_ms
from servers import wait_until

Figures = Generator[Figure, None, None]
Row = Callable[[Bench], Figures]
Fill = tuple[str, int]

K, M = 1_000, 1_000_000
KEY, MEMBER, VALUE = "key:########", "member:########", "v" * 32
GET, SET, PUSH = f"GET {KEY}", f"SET {KEY} {VALUE}", f"RPUSH queue {VALUE}"
SET_1KB, SET_100KB = f"SET {KEY} {'v' * K}", f"SET {KEY} {'v' * 100 * K}"
SET_100B = f"SET {KEY} {'v' * 100}"
SMALL_KEY = f"SET profile:######## {'v' * 16}"
HSET = "HSET h:######## " + " ".join(f"field{n} value-{n}" for n in range(10))
SADD, ZADD = f"SADD set {MEMBER}", f"ZADD board 1######## {MEMBER}"
ZRANK = f"ZRANK board {MEMBER}"
STRINGS, HASHES, NOTHING = (SET, M), (HSET, 100 * K), ("PING", 1)
RATE_LIMIT = (
    "local n = redis.call('INCR', KEYS[1]) "
    "if n == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[1]) end "
    "return {n, redis.call('PTTL', KEYS[1])}"
)
AOF = "--appendonly", "yes", "--auto-aof-rewrite-percentage", "0"
CACHE = "--maxmemory", "64mb", "--maxmemory-policy", "allkeys-lru"
# A wait below this is the scheduler's.
SHORTEST_WAIT_MS = 5
# A virtual machine may pause again and again while it gives its host a dead server's memory.
SETTLING_SECONDS = 20


def speed(
    data: Fill,
    words: str,
    requests: int,
    depth: int,
    lead: float = 1.0,
    span: int = 0,
    flags: tuple[str, ...] = (),
    cpus: str = "0",
) -> Row:
    def row(bench: Bench) -> Figures:
        with bench.start(*flags, cpus=cpus) as server:
            bench.fill(server, *data)
            yield from bench.speed(server, words, requests, span or data[1], depth, lead)

    return row


def script(bench: Bench) -> Figures:
    with bench.start() as server:
        words = f"EVALSHA {server.client()('SCRIPT', 'LOAD', RATE_LIMIT)} 1 {KEY} 600000"
        yield from bench.speed(server, words, 200 * K, 100 * K, 16, 1.1)


def latency(words: str, bench: Bench) -> Figures:
    with bench.start() as server:
        bench.fill(server, *STRINGS)
        counts = LATENCY_RATE, bench.scaled(2 * LATENCY_RATE), bench.scaled(M)
        for _ in range(SAMPLES):
            waits = bench.tool("latency", server.port, 50, *counts, *words.split())
            yield from map(Figure, ("p50, us", "p99, us", "p99.9, us"), waits)


def fan_out(depth: int, bench: Bench) -> Figures:
    with bench.start() as server:
        batches = bench.scaled(100)
        for _ in range(SAMPLES):
            command, clock = bench.command("fan-out", server.port, K, depth, batches), []
            with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, bufsize=0) as tool:
                assert tool.stdin and tool.stdout
                for _stage in tool.stdout:
                    clock.append(server.cpu_seconds())
                    tool.stdin.write(b"\n")
            assert tool.returncode == 0, "a message was not delivered"
            seconds = clock[1] - clock[0]
            yield Figure("ns a delivery", seconds / (K * depth * batches) * 1e9)


def cores(bench: Bench) -> Figures:
    """Wall time on two cores as a share of that on one, for reads that are bound by the CPU."""
    seconds = []
    for threads, cpus in (1, "0"), (2, "0,1"):
        with bench.start("--io-threads", threads, cpus=cpus) as server:
            bench.fill(
                server, "RPUSH list:########" + "".join(f" item-{n}" for n in range(4000)), K
            )
            args = bench.load_args(server, "LPOS list:######## absent", 20 * K, K, 16)
            seconds.append(min(bench.tool(*args, cpus="0,1")[0] for _ in range(3)))
    yield Figure("% of one", min(seconds) / seconds[0] * 100, 1.3)


def memory(words: str, count: int, lead: float, bench: Bench) -> Figures:
    with bench.start() as server:
        empty = server.resident()
        bench.fill(server, words, count)
        yield Figure("bytes", bench.bytes_each(server, empty, count), lead)


def expiry(bench: Bench) -> Figures:
    """How late 1,000 `expired` events come among a million long TTLs, up to five seconds."""
    with bench.start("--notify-keyspace-events", "Ex") as server:
        bench.fill(server, f"{SET} EX 3600", M)
        listener, late = server.client(timeout=5), [5000.0] * K
        listener("SUBSCRIBE", "__keyevent@0__:expired")
        first = int(time.time() * 1000) + 500
        server.client().pipeline(("SET", f"order:{n}", 1, "PXAT", first + n) for n in range(K))
        with suppress(TimeoutError):
            for _ in range(K):
                order = int(listener.read()[2].split(":")[1])
                lateness = time.time() * 1000 - first - order
                assert lateness >= 0, "an event came before its deadline"
                if lateness > 5000:
                    break
                late[order] = lateness
        yield Figure("p99, ms", max(sorted(late)[989], 0.1), 1000)


def large_deletion(bench: Bench) -> Figures:
    with bench.start() as server:

        def delete() -> None:
            server.client()("DEL", "set")
            time.sleep(0.3)

        for _ in range(2):
            bench.fill(server, SADD, 2 * M)
            yield Figure("ms", max(longest_wait_ms(server, delete), SHORTEST_WAIT_MS))


def mass_expiry(bench: Bench) -> Figures:
    with bench.start() as server:
        client = server.client()
        for _ in range(2):
            bench.fill(server, f"SET {KEY} v PXAT {int(time.time() * 1000) + 2000}", M)
            wait = longest_wait_ms(server, lambda: wait_until(lambda: client("DBSIZE") == 0))
            yield Figure("ms", max(wait, SHORTEST_WAIT_MS), 3.0)


def snapshot(bench: Bench) -> Figures:
    """Three million keys of 100 bytes, under a full load of writes."""
    write = f"SET {KEY} {'v' * 92}########"
    with bench.start() as server:
        bench.fill(server, write, 3 * M)
        client, before = server.client(), server.resident()
        writes = bench.command(*bench.load_args(server, write, 100 * M, 3 * M, 16))
        with subprocess.Popen(writes, stdout=subprocess.DEVNULL) as writer:
            began, peak = time.monotonic(), before
            client("BGSAVE")
            while client.info("persistence")["rdb_bgsave_in_progress"] == "1":
                peak = max(peak, server.resident())
                time.sleep(0.05)
            saving = time.monotonic() - began
            writer.kill()
        server.kill()
        began = time.monotonic()
        server.start()
        loading = time.monotonic() - began
        assert server.client()("DBSIZE") == bench.scaled(3 * M), "the restart lost keys"
    yield Figure("peak memory, %", peak / before * 100, 1.7)
    yield Figure("s", saving)
    yield Figure("restart, s", loading, 2.0)


def replica(bench: Bench) -> Figures:
    with bench.start("--repl-diskless-sync-delay", 0) as primary, bench.start(cpus="1") as second:
        bench.fill(primary, SET, 3 * M)
        follower, began = second.client(), time.monotonic()
        follower("REPLICAOF", "127.0.0.1", primary.port)
        wait_until(lambda: follower.info("replication")["master_link_status"] == "up")
        yield Figure("full sync, s", time.monotonic() - began, 2.0)
        assert follower("DBSIZE") == bench.scaled(3 * M), "the replica lacks keys"
        for _ in range(SAMPLES):
            yield Figure("SET x16, ns", bench.cpu_nanos(primary, SET, M // 2, M, 16), 1.5)


def tenfold(add: str, read: str, usual: int, bench: Bench) -> Figures:
    """At the usual size and at ten times that. A cost that was linear would come to 1,000%."""
    costs = []
    for count, rest in (usual, 0), (10 * usual, SETTLING_SECONDS):
        time.sleep(rest * bench.scale)
        with bench.start() as server:
            empty = server.resident()
            wait = longest_wait_ms(server, partial(bench.fill, server, add, count, depth=64))
            cost = {"bytes": bench.bytes_each(server, empty, count)}
            for words in read, add:
                samples = [bench.cpu_nanos(server, words, 100 * K, count, 64) for _ in range(3)]
                cost[f"{words.split()[0]} ns"] = min(samples)
            costs.append(cost)
    for label, large in costs[1].items():
        yield Figure(label, large)
        share = large / costs[0][label] * 100
        yield Figure(f"{label}, % of usual", share, limit=110 if label == "bytes" else 200)
    yield Figure("longest wait, ms", wait, limit=10)


ROWS: dict[str, Row] = {
    "strings/get-x1": speed(STRINGS, GET, 30 * K, 1, 1.1),
    "strings/set-x1": speed(STRINGS, SET, 30 * K, 1, 1.1),
    "strings/get-x16": speed(STRINGS, GET, 300 * K, 16, 1.7),
    "strings/set-x16": speed(STRINGS, SET, 300 * K, 16, 1.5),
    "strings/get-x64": speed(STRINGS, GET, 500 * K, 64, 2.3),
    "strings/set-x64": speed(STRINGS, SET, 500 * K, 64, 1.8),
    "strings/set-ex-x64": speed(STRINGS, f"{SET} EX 3600", 250 * K, 64, 1.8),
    "strings/mget-x16": speed(STRINGS, "MGET" + f" {KEY}" * 10, 50 * K, 16, 1.8),
    "strings/incr-x64": speed(STRINGS, "INCR n:########", 250 * K, 64, 2.0, span=100 * K),
    "collections/hget": speed(HASHES, "HGET h:######## field7", 200 * K, 64, 1.8),
    "collections/hset": speed(HASHES, "HSET h:######## field7 other-7", 200 * K, 64, 1.8),
    "collections/hgetall": speed(HASHES, "HGETALL h:########", 100 * K, 64, 1.8),
    "collections/sismember": speed((SADD, M), f"SISMEMBER set {MEMBER}", 200 * K, 64, 1.3),
    "collections/zrank": speed((ZADD, M), ZRANK, 60 * K, 64, 1.3),
    "collections/zadd": speed((ZADD, M), ZADD, 60 * K, 64, 1.5),
    "collections/rpush": speed(NOTHING, PUSH, 300 * K, 64, 1.8),
    "collections/lpop": speed((PUSH, SAMPLES * 300 * K), "LPOP queue", 300 * K, 64, 1.8),
    "collections/lrange": speed((PUSH, K), "LRANGE queue 0 99", 30 * K, 64, 1.5),
    "collections/xadd": speed(NOTHING, f"XADD log * field {VALUE}", 300 * K, 64, 1.5),
    "scripts/rate-limit-x16": script,
    "values/get-1kb-x16": speed((SET_1KB, 100 * K), GET, 200 * K, 16),
    "values/set-1kb-x16": speed((SET_1KB, 100 * K), SET_1KB, 200 * K, 16),
    "values/get-100kb-x1": speed((SET_100KB, 2 * K), GET, 5 * K, 1),
    "values/set-100kb-x1": speed((SET_100KB, 2 * K), SET_100KB, 5 * K, 1),
    "hot-key/get-x16": speed((SET, 1), GET, 500 * K, 16),
    "hot-key/incr-x16": speed(NOTHING, "INCR hot", 500 * K, 16),
    "hot-key/incr-x16-two-cores": speed(NOTHING, "INCR hot", 500 * K, 16, cpus="0,1"),
    "latency/get": partial(latency, GET),
    "latency/set": partial(latency, SET),
    "fan-out/x1": partial(fan_out, 1),
    "fan-out/x16": partial(fan_out, 16),
    "cores/lpos": cores,
    "memory/key": partial(memory, SMALL_KEY, 2 * M, 1.15),
    "memory/key-with-ttl": partial(memory, f"{SMALL_KEY} EX 3600", 2 * M, 1.2),
    "memory/counter": partial(memory, f"INCRBY {KEY} 123456", 2 * M, 1.15),
    "memory/hash": partial(memory, HSET, M // 2, 1.1),
    "memory/set-member": partial(memory, SADD, 2 * M, 1.2),
    "memory/sorted-set-member": partial(memory, ZADD, M, 1.2),
    "memory/list-element": partial(memory, f"RPUSH queue {VALUE}", 4 * M, 0.95),
    "eviction/set-x16": speed((SET_100B, M), SET_100B, M, 16, span=100 * M, flags=CACHE),
    "expiry/lateness": expiry,
    "stalls/large-deletion": large_deletion,
    "stalls/mass-expiry": mass_expiry,
    "persistence/snapshot": snapshot,
    "persistence/aof-set-x16": speed(NOTHING, SET, 500 * K, 16, 1.6, span=M, flags=AOF),
    "replication/replica": replica,
    "tenfold/keys": partial(tenfold, SMALL_KEY, "GET profile:########", 2 * M),
    "tenfold/sorted-set": partial(tenfold, ZADD, ZRANK, M),
}
