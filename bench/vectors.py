#!/usr/bin/env python3
"""Measures vector sets beside Redis's and beside usearch, and draws speed against recall.

It needs the packages of bench/requirements.txt. It fails if Russet misses a target.
"""

import argparse
import json
import math
import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from multiprocessing import Process
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from usearch.index import BatchMatches, Index

from servers import Server, peer

Vectors = NDArray[np.float32]
Ids = list[list[int]]
# For an EF, the ids that each query finds and the seconds of CPU that all of them took.
Search = Callable[[int], tuple[Ids, float]]

ROOT = Path(__file__).resolve().parent.parent
DIMENSIONS, LATENT, TOPICS = 768, 32, 200
QUERIES, COUNT, BATCH, SAMPLES = 500, 10, 250, 3
EFS = (10, 14, 20, 28, 40, 56, 80, 112, 160, 224, 320, 448, 640)
# These are the defaults of a vector set. usearch gets the same.
M, BUILD_EF, DEFAULT_EF = 16, 200, 100
REPLACED_EFS = (DEFAULT_EF, 150, BUILD_EF)
RECALLS, LEAST_RECALL, LEAST_GAIN = (0.95, 0.99), 0.95, 1.8
# An element's group is its id modulo this, so a filter for one group passes 1%.
GROUPS = 100


@dataclass(frozen=True)
class Point:
    recall: float
    rate: float


class Model:
    """Makes vectors as a model's embeddings lie: in topics, near a space of few dimensions."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(1)
        self.topics = self.random.standard_normal((TOPICS, LATENT), np.float32)
        self.mix = self.random.standard_normal((LATENT, DIMENSIONS), np.float32)

    def embed(self, count: int) -> Vectors:
        points = self.random.standard_normal((count, LATENT), np.float32)
        points += self.topics[self.random.integers(TOPICS, size=count)] / 2
        vectors: Vectors = points @ self.mix
        vectors += self.random.standard_normal(vectors.shape, np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors


def nearest(data: Vectors, queries: Vectors, step: int = 1) -> Ids:
    """The exact answers, among the ids that `step` divides."""
    ids = np.argpartition(-(queries @ data[::step].T), COUNT)[:, :COUNT] * step
    return [[int(it) for it in row] for row in ids]


def recall(found: Ids, truth: Ids) -> float:
    hits = sum(len(set(ours) & set(exact)) for ours, exact in zip(found, truth, strict=True))
    return hits / (COUNT * len(truth))


def add(server: Server, data: Vectors, ids: Sequence[int], quantisation: str) -> None:
    client = server.client(timeout=600)
    for first in range(0, len(ids), BATCH):
        client.pipeline(
            ("VADD", "v", "FP32", data[n].tobytes(), n, quantisation, "SETATTR", attributes(n))
            for n in ids[first : first + BATCH]
        )


def attributes(element: int) -> str:
    return json.dumps({"group": element % GROUPS})


def ask(server: Server, queries: Vectors, *options: object) -> Ids:
    commands = (("VSIM", "v", "FP32", it.tobytes(), "COUNT", COUNT, *options) for it in queries)
    return [[int(name) for name in names] for names in server.client().pipeline(commands)]


def search_server(server: Server, queries: Vectors, ef: int) -> tuple[Ids, float]:
    """NOTHREAD spares Redis a thread for each query, which on one core is its faster way."""
    before = server.cpu_seconds()
    return ask(server, queries, "EF", ef, "NOTHREAD"), server.cpu_seconds() - before


def search_library(index: Index, queries: Vectors, ef: int) -> tuple[Ids, float]:
    index.expansion_search = ef  # type: ignore[misc]  # Its stub lacks the setter.
    before = time.process_time()
    matches = index.search(queries, COUNT, threads=1)
    seconds = time.process_time() - before
    assert isinstance(matches, BatchMatches)
    return matches.keys.tolist(), seconds


def curves(searches: dict[str, Search], truth: Ids) -> dict[str, list[Point]]:
    """Samples go to the engines in turn, so that a drift in the machine's speed hits all alike."""
    points: dict[str, list[Point]] = {name: [] for name in searches}
    for ef in EFS:
        rounds = [{name: search(ef) for name, search in searches.items()} for _ in range(SAMPLES)]
        for name, curve in points.items():
            seconds = min(turn[name][1] for turn in rounds)
            curve.append(Point(recall(rounds[0][name][0], truth), len(truth) / seconds))
    return points


def rate_at(curve: list[Point], wanted: float) -> float:
    """Between two points it is interpolated. It is 0 if the curve never gets there."""
    if curve[0].recall >= wanted:
        return curve[0].rate
    for low, high in pairwise(curve):
        if high.recall >= wanted:
            share = (wanted - low.recall) / (high.recall - low.recall)
            return low.rate * math.pow(high.rate / low.rate, share)
    return 0


def draw(points: dict[str, list[Point]], title: str, path: Path) -> None:
    colours = {"Russet": "firebrick", "Redis": "dimgrey", "usearch": "steelblue"}
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.subplots()
    styles = {engine: iter(["-o", "--s", ":^"]) for engine in colours}
    for name, curve in points.items():
        engine = name.split()[0]
        recalls, rates = [100 * it.recall for it in curve], [it.rate for it in curve]
        axes.plot(recalls, rates, next(styles[engine]), color=colours[engine], label=name, ms=4)
    axes.set(title=title, xlabel="recall of the ten nearest, %", xlim=(80, 100.2))
    axes.set(ylabel="queries a second on one core", yscale="log")
    axes.grid(which="both", alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=90)


def verdict(label: str, figure: float, least: float) -> bool:
    missed = "" if figure >= least else "  missed"
    print(f"{label:52}{figure:10.3f}{f'>={least}':>10}{missed}", flush=True)
    return figure >= least


def compare(points: dict[str, list[Point]]) -> Iterable[bool]:
    print(f"{'queries a second':20}" + "".join(f"{it:10.0%}" for it in RECALLS) + "  best recall")
    for name, curve in points.items():
        rates = "".join(f"{rate_at(curve, wanted):10.0f}" for wanted in RECALLS)
        print(f"{name:20}{rates}{curve[-1].recall:13.3f}")
    for wanted in RECALLS:
        rates_by_name = {name: rate_at(curve, wanted) for name, curve in points.items()}
        ours = max(rate for name, rate in rates_by_name.items() if name.startswith("Russet"))
        others = max(rate for name, rate in rates_by_name.items() if not name.startswith("Russet"))
        yield verdict(f"lead over the best other at {wanted:.0%}", ours / max(others, 1), 1)


def seconds_on(server: Server, cpus: list[int], queries: Vectors) -> float:
    """This process keeps to the same cores, so that one core has no help from the other."""
    os.sched_setaffinity(0, cpus)
    server.kill()
    server.start("--io-threads", str(len(cpus)))
    samples = []
    for _ in range(5 * SAMPLES):
        began = time.perf_counter()
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda _: ask(server, queries, "EF", BUILD_EF), range(4)))
        samples.append(time.perf_counter() - began)
    return min(samples)


def alone(server: Server, model: Model, data: Vectors, queries: Vectors) -> Iterable[bool]:
    found = ask(server, queries, "FILTER", ".group == 0")
    filtered = recall(found, nearest(data, queries, GROUPS))
    yield verdict("recall with a filter that passes 1%", filtered, LEAST_RECALL)

    server.client(timeout=600)("SAVE")
    cpus = sorted(os.sched_getaffinity(0))[:2]
    one, two = (seconds_on(server, cpus[:count], queries) for count in (1, 2))
    yield verdict("queries of one key on two cores, over one", one / two, LEAST_GAIN)

    def recalls() -> dict[int, float]:
        truth = nearest(data, queries)
        return {ef: recall(ask(server, queries, "EF", ef), truth) for ef in REPLACED_EFS}

    fresh = recalls()
    for _ in range(3):
        ids = model.random.permutation(len(data))[: len(data) // 2]
        data[ids] = model.embed(len(ids))
        add(server, data, ids.tolist(), "Q8")
    replaced = recalls()
    for ef in REPLACED_EFS:
        print(f"recall at EF {ef}: {fresh[ef]:.3f} when fresh, {replaced[ef]:.3f} after replacing")
    # Replacing can only keep a recall that the fresh graph has.
    ef = min((it for it in REPLACED_EFS if fresh[it] >= LEAST_RECALL), default=BUILD_EF)
    yield verdict(f"recall at EF {ef} after replacing half three times", replaced[ef], LEAST_RECALL)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default=str(ROOT / "target/release/russet"))
    parser.add_argument("--count", type=int, default=200_000, help="of vectors")
    parser.add_argument("--chart", type=Path, default=ROOT / "docs/images/vectors.png")
    parser.add_argument("--noquant", action="store_true", help="measure sets of floats too")
    args = parser.parse_args()
    model = Model()
    data, queries = model.embed(args.count), model.embed(QUERIES)
    with ExitStack() as stack:
        servers = {
            f"{engine} {quantisation}": stack.enter_context(Server(program))
            for engine, program in (("Redis", peer("redis")), ("Russet", args.program))
            for quantisation in (("Q8", "NOQUANT") if args.noquant else ("Q8",))
        }
        fillers = [
            Process(target=add, args=(server, data, range(len(data)), name.split()[1]))
            for name, server in servers.items()
        ]
        for filler in fillers:
            filler.start()
        searches: dict[str, Search] = {
            name: partial(search_server, server, queries) for name, server in servers.items()
        }
        # With bytes, usearch hardly reaches a recall of 95%.
        index = Index(ndim=DIMENSIONS, dtype="f16", connectivity=M, expansion_add=BUILD_EF)
        index.add(np.arange(len(data)), data)
        searches["usearch f16"] = partial(search_library, index, queries)
        for filler in fillers:
            filler.join()
            assert filler.exitcode == 0
        points = curves(searches, nearest(data, queries))
        met = list(compare(points))
        draw(points, f"{len(data):,} vectors of {DIMENSIONS} dimensions", args.chart)
        met += alone(servers["Russet Q8"], model, data, queries)
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
