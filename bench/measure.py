"""The ways to take a figure. Servers run on core 0, and the load on core 1."""

import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from servers import Server

SAMPLES = 5
LATENCY_RATE = 20_000


@dataclass(frozen=True)
class Figure:
    """One sample of a cost. Its target is a lead over the better peer, or else a limit."""

    label: str
    cost: float
    lead: float = 1.0
    limit: float | None = None


@dataclass(frozen=True)
class Bench:
    """One server program, and the tools that load it. `scale` multiplies every count."""

    program: str
    tools: Path
    scale: float

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def start(self, *flags: object, cpus: str = "0") -> Server:
        return Server(self.program, *flags, cpus=cpus)

    def command(self, *args: object, cpus: str = "1") -> list[str]:
        return [str(it) for it in ("taskset", "-c", cpus, self.tools / "russet-bench", *args)]

    def tool(self, *args: object, cpus: str = "1") -> list[float]:
        output = subprocess.check_output(self.command(*args, cpus=cpus))
        return [float(it) for it in output.split()]

    def load_args(
        self, server: Server, words: str, requests: int, span: int, depth: int
    ) -> list[object]:
        counts = depth, self.scaled(requests), self.scaled(span)
        return ["random", server.port, 50, *counts, *words.split()]

    def fill(self, server: Server, words: str, count: int, depth: int = 256) -> None:
        count = self.scaled(count)
        self.tool("sequential", server.port, 4, depth, count, count, *words.split())

    def cpu_nanos(self, server: Server, words: str, requests: int, span: int, depth: int) -> float:
        """The server's CPU time per command, which a busy machine distorts least."""
        before = server.cpu_seconds()
        self.tool(*self.load_args(server, words, requests, span, depth))
        return (server.cpu_seconds() - before) / self.scaled(requests) * 1e9

    def speed(
        self, server: Server, words: str, requests: int, span: int, depth: int, lead: float
    ) -> Iterator[Figure]:
        for _ in range(SAMPLES):
            yield Figure("ns", self.cpu_nanos(server, words, requests, span, depth), lead)

    def bytes_each(self, server: Server, empty: int, count: int) -> float:
        time.sleep(0.3)  # Lets what the load's connections held be freed.
        return (server.resident() - empty) / self.scaled(count)


def longest_wait_ms(
    server: Server, work: Callable[[], object], probe: Sequence[object] = ("GET", "probe")
) -> float:
    """The slowest of a stream of probes that are sent while `work` runs."""
    client, longest = server.client(), 0.0
    with ThreadPoolExecutor() as pool:
        working = pool.submit(work)
        while not working.done():
            began = time.perf_counter()
            client(*probe)
            longest = max(longest, time.perf_counter() - began)
            time.sleep(0.0005)
        working.result()
    return longest * 1000
