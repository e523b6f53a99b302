#!/usr/bin/env python3
"""Runs every type, expiry, eviction, scripts, snapshots and AOF rewrites against a primary and its
replica. Memory must level off, and the replica and a restart must end with the primary's digest.
"""

import argparse
import random
import sys
import time
from collections.abc import Sequence
from itertools import count, cycle

from servers import Client, Server, wait_until

BATCHES_PER_SECOND = 20
JOBS_IN_A_RUN = 60
LONGEST_SHORT_TTL_MS = 5000
# Of the last third's peak over the middle third's.
ALLOWED_GROWTH = 1.1
SCRIPT = (
    "local n = redis.call('HINCRBY', KEYS[1], 'n', 1) "
    "redis.call('HSET', KEYS[1], n % 20, cjson.encode({n, ARGV[1]})) return n"
)
# A line is one transaction, so that no eviction comes between its commands.
STEPS = """
SET string:{key} {text}; GET string:{other}
SET string:{key} {text} EX 86400; GETRANGE string:{key} 0 9
SET brief:{key} {text} PX {ttl}; GET brief:{other}
INCRBY counter:{key} {n}; PEXPIRE counter:{key} {ttl}
MSET string:{key} {n} string:{other} {text}; APPEND string:{key} {text}; UNLINK string:{other}
HSET hash:{few} f{n} {word} g{n} {n}; HPEXPIRE hash:{few} {ttl} FIELDS 1 g{n}; HRANDFIELD hash:{few}
RPUSH list:{few} {word} {n}; LTRIM list:{few} -300 -1; LMOVE list:{few} list:0 LEFT RIGHT
BLPOP list:{few} 1; LTRIM list:0 -300 -1; LRANGE list:{few} 0 9
SADD set:{few} {n} m{n}; SPOP set:{few}; SUNIONSTORE union:{few} set:{few} set:0
ZADD board:{few} {key} m{n}; ZINCRBY board:{few} 0.1 m{few}; ZRANGE board:{few} 0 9
ZPOPMIN board:{few}; COPY board:{few} copy:{few} REPLACE
XGROUP CREATE log:{few} g{serial} 0 MKSTREAM; XADD log:{few} MAXLEN ~ 100 * a {word}; \
XREADGROUP GROUP g{serial} c COUNT 2 STREAMS log:{few} >; XGROUP DESTROY log:{few} g{serial}
SETBIT bits:{few} {key} 1; BITCOUNT bits:{few}; PFADD seen:{few} {key}; PFCOUNT seen:{few}
GEOADD places:{few} 13.{key} 38.{other} p{n}; GEOPOS places:{few} p{n}
JSON.SET json:{key} $ {{"a":[{n}],"b":"{text}"}}; JSON.ARRAPPEND json:{key} $.a {key}
BF.ADD filter:{few} {n}; BF.EXISTS filter:{few} {key}
EVAL SCRIPT 1 scripted:{few} {word}
""".strip().splitlines()


def transaction(rng: random.Random, serial: int) -> list[Sequence[str]]:
    step = rng.choice(STEPS).format(
        serial=serial,
        key=rng.randrange(100_000),
        other=rng.randrange(100_000),
        few=rng.randrange(20),
        n=rng.randrange(700),
        ttl=rng.randint(1, LONGEST_SHORT_TTL_MS),
        word="w" * rng.randint(1, 80),
        text=rng.randbytes(int(2 ** rng.uniform(1, 13))).hex(),
    )
    commands = [[SCRIPT if it == "SCRIPT" else it for it in c.split()] for c in step.split(";")]
    return [["MULTI"], *commands, ["EXEC"]]


def is_idle(client: Client) -> bool:
    state = client.info("persistence")
    return state["rdb_bgsave_in_progress"] == state["aof_rewrite_in_progress"] == "0"


def load(servers: list[Server], seconds: float, rate: int) -> list[list[int]]:
    """Gives each server's resident bytes for every second. Any error reply ends it."""
    clients, rng = [servers[0].client() for _ in range(8)], random.Random(1)
    jobs, serials = cycle(["BGSAVE", "BGREWRITEAOF"]), count()
    sizes: list[list[int]] = []
    began, sent, jobs_started = time.monotonic(), 0, 0
    while (passed := time.monotonic() - began) < seconds:
        batch: list[Sequence[str]] = []
        while sent + len(batch) <= passed * rate and len(batch) < 1000:
            batch += transaction(rng, next(serials))
        client = rng.choice(clients)
        sent += len(client.pipeline(batch))
        if passed > (jobs_started + 1) * seconds / JOBS_IN_A_RUN and is_idle(client):
            client(next(jobs))
            jobs_started += 1
        if passed > len(sizes):
            sizes.append([server.resident() for server in servers])
        if sent > passed * rate:
            time.sleep(1 / BATCHES_PER_SECOND)
    print(f"{sent} requests in {seconds:.0f} s")
    return [list(series) for series in zip(*sizes, strict=True)]


def levels_off(name: str, sizes: list[int]) -> bool:
    third = len(sizes) // 3
    peaks = [max(part) / 2**20 for part in (sizes[:third], sizes[third:-third], sizes[-third:])]
    print(f"{name}, peak resident MB in each third:", *(f"{peak:.1f}" for peak in peaks))
    return peaks[2] <= peaks[1] * ALLOWED_GROWTH


def soak(primary: Server, replica: Server, seconds: float, rate: int) -> dict[str, bool]:
    leader, follower = primary.client(), replica.client()
    follower("REPLICAOF", "127.0.0.1", primary.port)
    wait_until(lambda: follower.info("replication")["master_link_status"] == "up")
    sizes = load([primary, replica], seconds, rate)

    # Nothing may be evicted or expire between the digests.
    leader("CONFIG", "SET", "maxmemory", 0)
    time.sleep(LONGEST_SHORT_TTL_MS / 1000 + 1)
    wait_until(lambda: is_idle(leader))
    leader("SET", "last", 1)
    wait_until(lambda: follower("GET", "last"))
    info, digests = leader.info("everything"), [it("DEBUG", "DIGEST") for it in (leader, follower)]
    primary.kill()
    replica.kill()
    primary.start("--maxmemory", "0")
    digests.append(primary.client()("DEBUG", "DIGEST"))
    counters = "expired_keys", "expired_subkeys", "evicted_keys", "rdb_saves", "aof_rewrites"
    print(*(f"{name} {info[name]}" for name in counters), sep=", ")
    print("digests of the primary, the replica and the restart:", *digests)
    return {
        "the primary's memory levels off": levels_off("primary", sizes[0]),
        "the replica's memory levels off": levels_off("replica", sizes[1]),
        "every counter has moved": all(int(info[name]) > 0 for name in counters),
        "no second full sync has hidden a difference": info["sync_full"] == "1",
        "the digests are equal": len(set(digests)) == 1,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server", help="Russet's program")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--rate", type=int, default=1000, help="requests a second")
    parser.add_argument("--maxmemory", default="32mb", help="the first third must fill it")
    options = parser.parse_args()
    both = "--enable-debug-command", "local", "--io-threads", 4, "--repl-diskless-sync-delay", 0
    cache = "--maxmemory", options.maxmemory, "--maxmemory-policy", "allkeys-lru"
    with (
        Server(options.server, *both, *cache, "--appendonly", "yes") as primary,
        Server(options.server, *both) as replica,
    ):
        checks = soak(primary, replica, options.minutes * 60, options.rate)
    for claim, holds in checks.items():
        print("ok    " if holds else "FAILED", claim)
    return not all(checks.values())


if __name__ == "__main__":
    sys.exit(main())
