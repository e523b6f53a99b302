#!/usr/bin/env python3
"""Measures what cluster mode costs, how late events cross shards, failover, repair and moves."""

import argparse
import random
import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from measure import LATENCY_RATE, SAMPLES, Bench
from servers import ReplyError, Server, encode, free_port, peer, wait_until

ROOT = Path(__file__).resolve().parent.parent
KEYS, ROUNDS, UNCOVERED_SLOTS = 1_000_000, 5, 2000
MOVING_KEYS = 3_000_000
EXPIRIES_PER_MS, EXPIRY_MS = 20, 5000
COMMANDS = {"GET": "GET key:########", "SET": "SET key:######## " + "v" * 32}


def facts(node: Server) -> dict[str, str]:
    lines = node.client()("CLUSTER", "INFO").splitlines()
    return dict(line.removeprefix("cluster_").split(":", 1) for line in lines)


def accepts(node: Server, *words: object) -> bool:
    try:
        node.client()(*words)
    except (ReplyError, ConnectionError):
        return False
    return True


def is_ready(node: Server, size: int) -> bool:
    link = node.client().info("replication").get("master_link_status", "up")
    return (facts(node)["state"], facts(node)["known_nodes"], link) == ("ok", str(size), "up")


def name(node: Server) -> str:
    return str(node.client()("CLUSTER", "MYID"))


@contextmanager
def cluster(program: str, cpus: list[str], shards: int, *flags: object) -> Iterator[list[Server]]:
    """A node for each of `cpus`. Those after the first `shards` are their replicas, in turn."""
    with ExitStack() as stack:
        nodes: list[Server] = []
        for own_cpus in cpus:
            bus = free_port()
            usual = "--cluster-enabled", "yes", "--cluster-port", bus, "--repl-diskless-sync-delay"
            node = stack.enter_context(Server(program, *usual, 0, *flags, cpus=own_cpus))
            if (at := len(nodes)) < shards:
                slots = at * 16384 // shards, (at + 1) * 16384 // shards - 1
                node.client()("CLUSTER", "ADDSLOTSRANGE", *slots)
            for other in nodes:
                other.client()("CLUSTER", "MEET", "127.0.0.1", node.port, bus)
            nodes.append(node)
        for at, node in enumerate(nodes):
            wait_until(partial(is_ready, node, len(nodes)))
            if at >= shards:
                wait_until(partial(accepts, node, "CLUSTER", "REPLICATE", name(nodes[at % shards])))
                wait_until(partial(is_ready, node, len(nodes)))
        yield nodes


def key_of(node: Server) -> str:
    return next(key for key in "abc" if accepts(node, "SET", key, 1))


def failover(program: str, kills_leader: bool) -> float:
    """Seconds from kill -9 of a primary until its replica acknowledges a write."""
    with cluster(program, [""] * 6, 3, "--cluster-node-timeout", 2000) as nodes:
        time.sleep(3 + random.random())  # Gossip spreads, and the kill comes at any moment.
        leader = facts(nodes[0]).get("raft_leader")
        at = next(at for at, node in enumerate(nodes) if (name(node) == leader) == kills_leader)
        victim, heir = nodes[at], nodes[at + 3]
        key = key_of(victim)
        wait_until(lambda: heir.client()("DBSIZE") == 1)
        if kills_leader and facts(victim)["raft_leader"] != name(victim):
            raise RuntimeError("another node has come to lead")
        began = time.monotonic()
        victim.kill()
        wait_until(partial(accepts, heir, "SET", key, 2))
        return time.monotonic() - began


def report_failover(program: str) -> None:
    cases = {
        "Russet": (program, False),
        "Russet, the dead node led Raft": (program, True),
        "Redis": (peer("redis"), False),
    }
    rounds = [[failover(*case) for case in cases.values()] for _ in range(ROUNDS)]
    for label, times in zip(cases, zip(*rounds, strict=True), strict=True):
        median = statistics.median(times)
        print(f"failover, {label}: {median:.2f} s, from {min(times):.2f} to {max(times):.2f}")


def fix(program: str) -> float:
    """Seconds that `redis-cli --cluster fix` takes to share unassigned slots among three nodes."""
    with cluster(program, [""] * 3, 3) as nodes:
        for node in nodes:
            node.client()("CLUSTER", "DELSLOTSRANGE", 0, UNCOVERED_SLOTS - 1)
        cli = Path(peer("redis")).with_name("redis-cli")
        command = [str(cli), "--cluster", "fix", f"127.0.0.1:{nodes[0].port}"]
        began = time.monotonic()
        subprocess.run(command, input=b"yes\n", capture_output=True, check=True)
        seconds = time.monotonic() - began
        for node in nodes:
            wait_until(partial(is_ready, node, len(nodes)))
        return seconds


def report_fix(program: str) -> None:
    cases = {"Russet": program, "Redis": peer("redis")}
    rounds = [[fix(case) for case in cases.values()] for _ in range(ROUNDS)]
    for label, times in zip(cases, zip(*rounds, strict=True), strict=True):
        median = statistics.median(times)
        print(f"fix, {label}: {median:.2f} s, from {min(times):.2f} to {max(times):.2f}")


def move_slots(bench: Bench) -> list[float]:
    """The seconds of the move, the longest wait in milliseconds, and the rate of the load."""
    with cluster(bench.program, [""] * 2, 2) as (source, target):
        source.client()("CLUSTER", "MIGRATION", "IMPORT", 8192, 16383)
        wait_until(partial(accepts, source, "EXISTS", "a"))
        bench.fill(source, "SET key:######## " + "v" * 100, MOVING_KEYS)
        return bench.tool("slots", source.port, target.port, LATENCY_RATE, MOVING_KEYS, cpus="0,1")


def report_slots(program: str, tools: Path) -> None:
    cases = {"Russet": Bench(program, tools, 1), "Redis": Bench(peer("redis"), tools, 1)}
    rounds = [[move_slots(case) for case in cases.values()] for _ in range(ROUNDS)]
    for label, figures in zip(cases, zip(*rounds, strict=True), strict=True):
        names = "seconds", "longest wait in ms", "commands a second"
        for what, values in zip(names, zip(*figures, strict=True), strict=True):
            spread = f"from {min(values):.2f} to {max(values):.2f}"
            print(f"slots, {label}, {what}: {statistics.median(values):.2f}, {spread}")


def event_lateness(program: str, durability: str) -> list[float]:
    """Milliseconds from each deadline on two shards until a client reads its entry on the third."""
    with cluster(program, [""] * 6, 3, "--cluster-durability", durability) as nodes:
        for node, key in zip(nodes, "bca", strict=False):
            wait_until(partial(accepts, node, "SET", key, 1))
        reader, count = nodes[0].client(), EXPIRIES_PER_MS * EXPIRY_MS
        reader("XNOTIFY", "CREATE", "{b}due", "MATCH", "order:*", "EVENTS", 1, "expired")
        first = int(time.time() * 1000) + 3000
        for shard, tag in (1, "c"), (2, "a"):
            deadlines = [(n, first + n // EXPIRIES_PER_MS) for n in range(shard - 1, count, 2)]
            orders = [("SET", f"order:{at}:{n}{{{tag}}}", 1, "PXAT", at) for n, at in deadlines]
            for start in range(0, len(orders), 5000):
                nodes[shard].client().pipeline(orders[start : start + 5000])
        assert time.time() * 1000 < first, "the orders took too long to store"
        # Patterns read the replies, since a parser in Python would take a core from the servers.
        late, last = list[float](), "0"
        while len(late) < count:
            reader.socket.sendall(encode(("XREAD", "BLOCK", 0, "STREAMS", "{b}due", last)))
            reply = reader.socket.recv(1 << 20)
            entries = int(reply.split(b"\r\n", 5)[4][1:])
            while reply.count(b"}\r\n") < entries:
                reply += reader.socket.recv(1 << 20)
            now = time.time() * 1000
            late += [now - int(at) for at in re.findall(rb"order:(\d+)", reply)]
            last = re.findall(rb"\d+-\d+", reply[-200:])[-1].decode()
        return sorted(late)


def report_events(program: str) -> None:
    for durability in "async", "strong":
        rounds = [event_lateness(program, durability) for _ in range(ROUNDS)]
        for label, share in ("p50", 0.5), ("p99", 0.99):
            times = [late[int(len(late) * share)] for late in rounds]
            spread = f"from {min(times):.1f} to {max(times):.1f}"
            print(f"events, {durability}, {label}: {statistics.median(times):.1f} ms, {spread}")


def compare(bench: Bench, label: str, words: str, depth: int, pair: list[Server]) -> None:
    """The best of several samples, taken from the two in turn."""
    requests = 30_000 * min(depth, 16)

    def sample(server: Server) -> tuple[float, float]:
        began = time.monotonic()
        nanos = bench.cpu_nanos(server, words, requests, KEYS, depth)
        return requests / (time.monotonic() - began), nanos

    sides = list(zip(*([sample(it) for it in pair] for _ in range(2 * SAMPLES)), strict=True))
    base, rate = (max(rate for rate, _ in side) for side in sides)
    base_cpu, cpu = (min(nanos for _, nanos in side) for side in sides)
    print(
        f"{label} x{depth}: {rate:,.0f} of {base:,.0f} a second, {rate / base:.0%};"
        f" CPU {cpu:.0f} against {base_cpu:.0f} ns, {base_cpu / cpu:.0%}",
        flush=True,
    )


def report_throughput(bench: Bench) -> None:
    with bench.start() as alone, cluster(bench.program, ["0"], 1) as (node,):
        for server in alone, node:
            bench.fill(server, COMMANDS["SET"], KEYS)
        for depth in 1, 16:
            for command, words in COMMANDS.items():
                compare(bench, f"cluster of standalone, {command}", words, depth, [alone, node])
    shard = partial(cluster, bench.program, ["0", "1"], 1, "--cluster-durability")
    with shard("async") as (weak, _), shard("strong") as (strong, _):
        for server in weak, strong:
            wait_until(partial(accepts, server, "SET", "a", 1))
            bench.fill(server, COMMANDS["SET"], KEYS)
        compare(bench, "strong of async, SET", COMMANDS["SET"], 16, [weak, strong])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["throughput", "failover", "fix", "events", "slots"])
    parser.add_argument("--programs", type=Path, default=ROOT / "target" / "release")
    args = parser.parse_args()
    program = str(args.programs / "russet")
    if args.part == "failover":
        report_failover(program)
    elif args.part == "events":
        report_events(program)
    elif args.part == "slots":
        report_slots(program, args.programs)
    elif args.part == "fix":
        report_fix(program)
    else:
        report_throughput(Bench(program, args.programs, 1))


if __name__ == "__main__":
    main()
