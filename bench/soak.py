#!/usr/bin/env python3
"""Runs every type, expiry, eviction, scripts, a search index, snapshots, AOF rewrites and slot
migrations against a cluster's primary and its replica. Memory must level off, and the replica and a
restart must end with the primary's digest.
"""

import argparse
import random
import re
import sys
import time
from collections.abc import Sequence
from functools import partial
from itertools import count, cycle

from cluster import accepts, cluster
from servers import Client, ReplyError, Server, encode, wait_until

BATCHES_PER_SECOND = 20
JOBS_IN_A_RUN = 60
LONGEST_SHORT_TTL_MS = 5000
# A transaction's keys have one of these hash tags. The slots that go and come back have the first.
TAGS, MOVING_SLOTS = "bca", (0, 4095)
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
SADD online:{few} m{n} n{n}; SPEXPIRE online:{few} {ttl} MEMBERS 1 m{n}; SCARD online:{few}
ZADD due:{few} {key} m{n} {n} n{n}; ZPEXPIRE due:{few} {ttl} MEMBERS 1 m{n}; ZRANK due:{few} n{n}
ARSET array:{few} {n} {word}; ARGET array:{few} {key}
CF.ADDNX cuckoo:{few} {n}; CF.DEL cuckoo:{few} {n}; CF.ADDNX cuckoo:{few} {few}
DEL cms:{few}; CMS.INITBYDIM cms:{few} 100 4; CMS.INCRBY cms:{few} {n} 1
DEL top:{few}; TOPK.RESERVE top:{few} 5; TOPK.ADD top:{few} {n} {key}
DEL digest:{few}; TDIGEST.CREATE digest:{few}; TDIGEST.ADD digest:{few} {n} {key}
TS.ADD series:{few} * {n} RETENTION 60000 ON_DUPLICATE LAST; TS.RANGE series:{few} - + COUNT 9
VADD vectors:{few} VALUES 3 1 {n} {key} e{n}; VSIM vectors:{few} ELE e{n}; VREM vectors:{few} e{few}
HSET product:{key} title w{n} price {other} notes {word}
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
    step = re.sub(r"(?<= )([a-z]+:)", rf"\1{{{rng.choice(TAGS)}}}", step)
    commands = [[SCRIPT if it == "SCRIPT" else it for it in c.split()] for c in step.split(";")]
    return [["MULTI"], *commands, ["EXEC"]]


def send(client: Client, batch: list[Sequence[str]]) -> None:
    """A transaction for a slot that is away is left out. Any other error ends the soak."""
    client.socket.sendall(b"".join(encode(command) for command in batch))
    for _ in batch:
        try:
            client.read()
        except ReplyError as error:
            if not str(error).startswith(("MOVED", "EXECABORT")):
                raise


def take_slots(node: Server) -> None:
    """Starts to move the slots to this node, unless it has them."""
    if not accepts(node, "EXISTS", TAGS[0]):
        node.client()("CLUSTER", "MIGRATION", "IMPORT", *MOVING_SLOTS)


def is_idle(client: Client) -> bool:
    state = client.info("persistence")
    is_saving = "1" in (state["rdb_bgsave_in_progress"], state["aof_rewrite_in_progress"])
    return not is_saving and "slot_migration_active_tasks:0" in client("CLUSTER", "INFO")


def load(servers: list[Server], other: Server, seconds: float, rate: int) -> list[list[int]]:
    """Gives each server's resident bytes for every second."""
    clients, rng = [servers[0].client() for _ in range(8)], random.Random(1)
    saves = [partial(clients[0], command) for command in ("BGSAVE", "BGREWRITEAOF")]
    moves = [partial(take_slots, node) for node in (other, servers[0])]
    jobs, serials = cycle([*saves, *moves]), count()
    sizes: list[list[int]] = []
    began, sent, jobs_started = time.monotonic(), 0, 0
    while (passed := time.monotonic() - began) < seconds:
        batch: list[Sequence[str]] = []
        while sent + len(batch) <= passed * rate and len(batch) < 1000:
            batch += transaction(rng, next(serials))
        client = rng.choice(clients)
        send(client, batch)
        sent += len(batch)
        if passed > (jobs_started + 1) * seconds / JOBS_IN_A_RUN and is_idle(client):
            next(jobs)()
            jobs_started += 1
        if passed > len(sizes):
            client("FT.SEARCH", "products", f"w{rng.randrange(700)}", "SORTBY", "price")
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


def soak(nodes: list[Server], seconds: float, rate: int) -> dict[str, bool]:
    primary, other, replica = nodes
    leader, follower = primary.client(), replica.client()
    leader("CLUSTER", "MIGRATION", "IMPORT", 8192, 16383)
    wait_until(partial(accepts, primary, "EXISTS", "a"))
    leader(
        "FT.CREATE",
        "products",
        "PREFIX",
        1,
        "product:",
        "SCHEMA",
        "title",
        "TEXT",
        "price",
        "NUMERIC",
    )
    sizes = load([primary, replica], other, seconds, rate)

    # Nothing may be evicted or expire between the digests.
    leader("CONFIG", "SET", "maxmemory", 0)
    time.sleep(LONGEST_SHORT_TTL_MS / 1000 + 1)
    wait_until(lambda: is_idle(leader))
    migrations = leader("CLUSTER", "MIGRATION", "STATUS", "ALL")
    states = {it[it.index("state") + 1] for it in migrations}
    take_slots(primary)
    wait_until(partial(accepts, primary, "SET", TAGS[0], 1))
    leader.pipeline([("SET", TAGS[0], 2), ("WAIT", 1, 0)])
    info, digests = leader.info("everything"), [it("DEBUG", "DIGEST") for it in (leader, follower)]
    primary.kill()
    replica.kill()
    primary.start()
    digests.append(primary.client()("DEBUG", "DIGEST"))
    counters = "expired_keys", "expired_subkeys", "evicted_keys", "rdb_saves", "aof_rewrites"
    print(*(f"{name} {info[name]}" for name in counters), sep=", ")
    print("digests of the primary, the replica and the restart:", *digests)
    return {
        "the primary's memory levels off": levels_off("primary", sizes[0]),
        "the replica's memory levels off": levels_off("replica", sizes[1]),
        "every counter has moved": all(int(info[name]) > 0 for name in counters),
        "slots have gone and come back": len(migrations) > 2 and states == {"completed"},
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
    flags = "--enable-debug-command", "local", "--io-threads", 4, "--appendonly", "yes"
    with cluster(options.server, [""] * 3, 2, *flags) as nodes:
        cache = "maxmemory", options.maxmemory, "maxmemory-policy", "allkeys-lru"
        nodes[0].client()("CONFIG", "SET", *cache)
        checks = soak(nodes, options.minutes * 60, options.rate)
    for claim, holds in checks.items():
        print("ok    " if holds else "FAILED", claim)
    return not all(checks.values())


if __name__ == "__main__":
    sys.exit(main())
