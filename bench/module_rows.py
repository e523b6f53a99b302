"""The rows for the types that a peer lacks. For the modules' the mark is a plain SET on Redis."""

import random
from collections.abc import Callable
from functools import partial
from itertools import accumulate

from measure import SAMPLES, Bench
from rows import SET, STRINGS, VALUE, K, M
from servers import Server

DEPTH = 64
ITEM = "item:########"
ARSET = f"ARSET array 1######## {VALUE}"
REQUESTS = 500 * K
# A series of whole numbers that change by at most one a second.
SERIES_SAMPLES, STEP_MS, START_MS = 5 * M, 1000, 1_700_000_000_000


def verdict(label: str, figure: float, limit: float) -> bool:
    missed = "" if figure <= limit else "  missed"
    print(f"{label:44}{figure:10.2f}{f'<={limit:.2f}':>36}{missed}", flush=True)
    return figure <= limit


def beside_set(setup: str, words: str, span: int, name: str, benches: list[Bench]) -> bool:
    """`setup` runs before each sample, so that each has the same work to do."""
    russet, redis = benches[:2]
    costs, marks = [], []
    with russet.start("--ts-duplicate-policy", "last") as ours, redis.start() as theirs:
        redis.fill(theirs, *STRINGS)
        for _ in range(SAMPLES):
            ours.client()("FLUSHALL", "SYNC")
            russet.fill(ours, setup, span if "#" in setup else 1)
            costs.append(russet.cpu_nanos(ours, words, REQUESTS, span, DEPTH))
            marks.append(redis.cpu_nanos(theirs, SET, REQUESTS, M, DEPTH))
    return verdict(f"{name}, ns (Redis's SET: {min(marks):.0f})", min(costs), min(marks) / 2)


def beside_redis(words: str, name: str, benches: list[Bench]) -> bool:
    """A command on an array of a million values. The mark is the same on Redis."""
    costs = []
    for bench in benches[:2]:
        with bench.start() as server:
            bench.fill(server, ARSET, M)
            samples = (bench.cpu_nanos(server, words, REQUESTS, M, DEPTH) for _ in range(SAMPLES))
            costs.append(min(samples))
    return verdict(f"{name}, ns (Redis: {costs[1]:.0f})", costs[0], costs[1] / 2)


def fill_series(server: Server, count: int) -> None:
    client, steps = server.client(), random.Random(1).choices((-1, 0, 1), k=count)
    values = list(accumulate(steps, initial=10_000))
    client("TS.CREATE", "series")
    for first in range(0, count, K):
        batch = range(first, min(first + K, count))
        triples = (("series", START_MS + n * STEP_MS, values[n]) for n in batch)
        client("TS.MADD", *(word for triple in triples for word in triple))


def long_series(name: str, benches: list[Bench]) -> bool:
    count, rounds = benches[0].scaled(SERIES_SAMPLES), 10
    with benches[0].start() as server:
        fill_series(server, count)
        client = server.client()
        size = client("MEMORY", "USAGE", "series")
        met = [verdict(f"{name}, bytes a sample", size / count, 2)]
        for aggregator in "avg", "max", "std.p", "twa":
            words = "TS.RANGE", "series", "-", "+", "AGGREGATION", aggregator, 3600 * STEP_MS
            costs = []
            for _ in range(SAMPLES):
                before = server.cpu_seconds()
                client.pipeline([words] * rounds)
                costs.append((server.cpu_seconds() - before) / (rounds * count) * 1e9)
            met.append(verdict(f"{name}, {aggregator}, ns a sample", min(costs), 10))
    return all(met)


MODULE_ROWS: dict[str, Callable[[str, list[Bench]], bool]] = {
    "arrays/arget": partial(beside_redis, "ARGET array 1########"),
    "arrays/arset": partial(beside_redis, ARSET),
    "modules/ts-add": partial(
        beside_set, "TS.CREATE series:########", "TS.ADD series:######## * 1########", 10 * K
    ),
    "modules/bf-add": partial(beside_set, f"BF.RESERVE f 0.01 {M}", f"BF.ADD f {ITEM}", M),
    "modules/cf-add": partial(beside_set, f"CF.RESERVE f {2 * M}", f"CF.ADD f {ITEM}", 99 * M),
    "modules/cms-incrby": partial(
        beside_set, "CMS.INITBYPROB f 0.001 0.01", f"CMS.INCRBY f {ITEM} 1", M
    ),
    "modules/long-series": long_series,
}
