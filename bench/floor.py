#!/usr/bin/env python3
"""Measures a GET without pipelining, beside the peers and beside a server that does no work."""

import argparse
from contextlib import ExitStack
from pathlib import Path

from measure import SAMPLES, Bench
from servers import Server, peer

ROOT = Path(__file__).resolve().parent.parent
KEYS, REQUESTS = 1_000_000, 100_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, default=ROOT / "target" / "release")
    programs = parser.parse_args().programs
    bench = Bench(str(programs / "russet"), programs, 1)
    with ExitStack() as stack:
        servers = {
            name: stack.enter_context(Server(program, cpus="0"))
            for name, program in (
                ("no work", str(programs / "russet-bench-floor")),
                ("Russet", bench.program),
                ("Redis", peer("redis")),
                ("Valkey", peer("valkey")),
            )
        }
        for server in list(servers.values())[1:]:
            bench.fill(server, "SET key:######## " + "v" * 32, KEYS)
        rounds = [
            [bench.cpu_nanos(it, "GET key:########", REQUESTS, KEYS, 1) for it in servers.values()]
            for _ in range(2 * SAMPLES)
        ]
    best = [min(samples) for samples in zip(*rounds, strict=True)]
    for name, nanos in zip(servers, best, strict=True):
        print(f"{name:10}{nanos:8.0f} ns{nanos / best[0]:8.2f} times the floor")


if __name__ == "__main__":
    main()
