#!/usr/bin/env python3
"""Measures the server's CPU time for the work of real clients, beside Redis and Valkey.

Run tests/interop/install first. The server has one core, and the clients the other.
"""

import argparse
import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

from servers import Server, peer

ROOT = Path(__file__).resolve().parent.parent
INTEROP = ROOT / "tests" / "interop"
ROUNDS = 5


def micros_each(client: "subprocess.Popen[str]", kind: str, server: Server, count: int) -> float:
    assert client.stdin and client.stdout
    before = server.cpu_seconds()
    print("load", kind, f"127.0.0.1:{server.port}", count, file=client.stdin, flush=True)
    if not client.stdout.readline():
        raise RuntimeError(f"the client has ended with {client.wait()}")
    return (server.cpu_seconds() - before) / count * 1e6


def measure(command: list[str], kind: str, count: int, programs: list[str]) -> list[float]:
    """The best of the rounds for each program. They take turns, so that a drift hits all alike."""
    with ExitStack() as stack:
        servers = [stack.enter_context(Server(program, cpus="0")) for program in programs]
        pipe = subprocess.PIPE
        client = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, cwd=INTEROP)
        stack.enter_context(client)
        rounds = [[micros_each(client, kind, it, count) for it in servers] for _ in range(ROUNDS)]
    return [min(samples) for samples in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default=str(ROOT / "target/release/russet"))
    programs = [parser.parse_args().program, peer("redis"), peer("valkey")]
    os.sched_setaffinity(0, [1])
    classpath = "java/target/classes:" + (INTEROP / "java/target/classpath").read_text()
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
    java = ["java", "-XX:TieredStopAtLevel=1", quiet, "-cp", classpath, "interop.Main"]
    rows = [
        ("a BullMQ job", ["node", "node/load.js"], "job", 3000),
        ("a Celery task", [".venv/bin/python", "python/load.py"], "task", 500),
        ("a Redisson lock and unlock", java, "lock", 5000),
        ("a Spring cache hit", java, "cache", 20_000),
    ]
    print(f"{'CPU time, µs':28}{'Russet':>10}{'Redis':>10}{'Valkey':>10}{'lead':>10}")
    for label, command, kind, count in rows:
        own, *peers = measure(command, kind, count, programs)
        figures = "".join(f"{it:10.1f}" for it in (own, *peers))
        print(f"{label:28}{figures}{min(peers) / own:10.2f}", flush=True)


if __name__ == "__main__":
    main()
