#!/usr/bin/env python3
"""Measures Russet beside Redis and Valkey, and fails if it misses a target.

Every figure is a cost, so lower is better. `lead` is the better peer's cost over Russet's.
"""

import argparse
import os
import resource
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from itertools import zip_longest
from pathlib import Path

import members
from measure import Bench, Figure
from module_rows import MODULE_ROWS
from rows import ROWS, M
from servers import PEERS, peer

ROOT = Path(__file__).resolve().parent.parent


def compare(name: str, benches: list[Bench]) -> bool:
    """Samples go to the servers in turn, so that a drift in the machine's speed hits all alike."""
    turns: dict[str, list[tuple[Figure, ...]]] = {}
    with ExitStack() as stack:
        runs = [stack.enter_context(closing(ROWS[name](bench))) for bench in benches]
        for turn in zip_longest(*runs):
            turns.setdefault(turn[0].label, []).append(turn)
    met = []
    for label, samples in turns.items():
        # Noise only adds.
        costs = [min(it.cost for it in side) for side in zip(*samples, strict=True)]
        figure, lead = samples[0][0], min(costs[1:]) / max(costs[0], 1e-9)
        met.append(lead >= figure.lead if figure.limit is None else costs[0] <= figure.limit)
        target = figure.lead if figure.limit is None else f"<={figure.limit}"
        columns = "".join(f"{cost:10.1f}" for cost in costs)
        verdict = "" if met[-1] else "  missed"
        print(f"{name + ', ' + label:44}{columns}{lead:8.2f}{target:>8}{verdict}", flush=True)
    return all(met)


def report(name: str, command: list[str]) -> bool:
    print(f"{name}:", flush=True)
    return subprocess.run(command).returncode == 0


def on_each(tool: str, flags: tuple[str, ...], name: str, benches: list[Bench]) -> bool:
    passed = []
    for bench, label in zip(benches, ("russet", *PEERS), strict=False):
        with bench.start(*flags) as server:
            passed.append(report(f"{name}, {label}", bench.command(tool, server.port)))
    # Redis refuses some of the writes that eviction should make room for, which is no miss of ours.
    return passed[0]


def alone(tool: str, name: str, benches: list[Bench]) -> bool:
    return on_each(tool, (), name, benches[:1])


def analyser(name: str, benches: list[Bench]) -> bool:
    return report(name, benches[0].command("analyze", benches[0].program, cpus="0,1"))


def failover(name: str, benches: list[Bench]) -> bool:
    programs = [bench.program for bench in benches[:2]]
    return report(name, benches[0].command("failover", *programs, cpus="0,1"))


def engine(kind: str, name: str, benches: list[Bench]) -> bool:
    program, keys = benches[0].tools / "russet-bench-engine", benches[0].scaled(M)
    return report(name, ["taskset", "-c", "0,1", str(program), kind, str(keys)])


RUNNERS: dict[str, Callable[[str, list[Bench]], bool]] = {
    **dict.fromkeys(ROWS, compare),
    "members/set": partial(members.report, "S"),
    "members/sorted-set": partial(members.report, "Z"),
    **MODULE_ROWS,
    "engine/reads": partial(engine, "reads"),
    "engine/logged-writes": partial(engine, "writes"),
    "eviction/hit-rate": partial(on_each, "hit-rate", ()),
    "eviction/resident": partial(on_each, "resident", ("--maxmemory", "256mb")),
    "eviction/resident-small": partial(on_each, "resident", ("--maxmemory", "32mb")),
    "reports/idle": partial(on_each, "idle", ()),
    "reports/analyser": analyser,
    "reports/json": partial(alone, "json"),
    "reports/large-set-snapshot": partial(alone, "snapshot"),
    "reports/failover": failover,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="rows: " + " ".join(RUNNERS))
    parser.add_argument("rows", nargs="*", help="rows, or groups such as `strings`; default: all")
    parser.add_argument("--built", type=Path, help="a folder with the programs, to build none")
    parser.add_argument("--server", help="Russet's program, if it is elsewhere")
    parser.add_argument("--scale", type=float, default=1, help="multiplies sizes, for a quick try")
    options = parser.parse_args()
    names = []
    for wanted in options.rows:
        found = [name for name in RUNNERS if wanted in (name, name.split("/")[0])]
        names += found or parser.error(f"no row is named {wanted}; --help lists them")
    if not options.built:
        build = ["cargo", "build", "--release", "--locked", "-p", "russet", "-p", "russet-bench"]
        subprocess.run(build, cwd=ROOT, check=True)
    tools = options.built or ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release"
    programs = [options.server or str(tools / "russet"), *map(peer, PEERS)]
    benches = [Bench(program, tools, options.scale) for program in programs]

    os.sched_setaffinity(0, {1})
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    print(f"{'':44}{'Russet':>10}{'Redis':>10}{'Valkey':>10}{'lead':>8}{'target':>8}")
    missed = [name for name in names or RUNNERS if not RUNNERS[name](name, benches)]
    print("missed: " + " ".join(missed) if missed else "every target is met")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
