#!/usr/bin/env python3
"""Times `russet migrate` on small keys, and takes its peak memory, at a quarter of the keys and at
all of them. The copy's time runs from the program's start, so it has the snapshot and the check in
it. One client writes throughout, and its longest wait is that of the cut-over.
"""

import argparse
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from servers import Client, ReplyError, Server, peer

GOAL_KEYS_PER_SECOND = 300_000
# Memory counts as bounded if four times the keys take no more than this much more.
ALLOWED_GROWTH = 1.25
VALUE_BYTES = 32
PACE_SECONDS = 0.001


@dataclass
class Outcome:
    keys_per_second: float
    peak_bytes: int
    cut_over_seconds: float
    longest_wait_seconds: float


def write_until_refused(client: Client) -> tuple[int, float]:
    """Gives how many increments were acknowledged, and the longest wait for a reply."""
    count, longest = 0, 0.0
    while True:
        began = time.monotonic()
        try:
            count = client("INCR", "counter")
        except (ReplyError, OSError):
            return count, max(longest, time.monotonic() - began)
        longest = max(longest, time.monotonic() - began)
        time.sleep(PACE_SECONDS)


def read_until(tool: subprocess.Popen[str], text: str) -> None:
    assert tool.stdout
    if not any(text in line for line in tool.stdout):
        raise SystemExit(f"russet migrate has ended without saying {text!r}.")


def peak_bytes(pid: int) -> int:
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert found
    return int(found[1]) * 1024


def measure(russet: str, source_program: str, keys: int) -> Outcome:
    flags = ["--enable-debug-command", "yes", "--repl-diskless-sync-delay", 0]
    # The pool ends last, as its writer stops at the latest when the source does.
    with (
        ThreadPoolExecutor() as pool,
        Server(source_program, *flags) as source,
        Server(russet) as target,
    ):
        source.client(timeout=600)("DEBUG", "POPULATE", keys, "key", VALUE_BYTES)
        writer = pool.submit(write_until_refused, source.client())
        urls = [f"redis://127.0.0.1:{server.port}" for server in (source, target)]
        began = time.monotonic()
        tool = subprocess.Popen([russet, "migrate", *urls], stdout=subprocess.PIPE, text=True)
        try:
            read_until(tool, "Following the source")
            copied, peak = time.monotonic(), peak_bytes(tool.pid)
            tool.send_signal(signal.SIGUSR1)
            read_until(tool, "Cut over.")
            ended = time.monotonic()
            assert tool.wait() == 0
        finally:
            tool.kill()
        count, longest_wait = writer.result()
        assert target.client()("GET", "counter") == str(count)
        assert target.client()("DBSIZE") == keys + 1
    return Outcome(keys / (copied - began), peak, ended - copied, longest_wait)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("russet", help="the program, from a release build")
    parser.add_argument("--keys", type=int, default=3_000_000)
    parser.add_argument("--source", choices=["redis", "valkey", "russet"], default="redis")
    args = parser.parse_args()
    source = args.russet if args.source == "russet" else peer(args.source)

    print("| keys | copied a second | peak memory | comparing and cutting over | longest wait |")
    print("|---|---|---|---|---|")
    outcomes = []
    for keys in (args.keys // 4, args.keys):
        it = measure(args.russet, source, keys)
        outcomes.append(it)
        print(
            f"| {keys:,} | {it.keys_per_second:,.0f} | {it.peak_bytes / 1e6:.0f} MB "
            f"| {it.cut_over_seconds:.1f} s | {it.longest_wait_seconds * 1000:.0f} ms |"
        )
    few, many = outcomes
    goals = {
        f"{GOAL_KEYS_PER_SECOND:,} keys a second": many.keys_per_second >= GOAL_KEYS_PER_SECOND,
        "bounded memory": many.peak_bytes <= few.peak_bytes * ALLOWED_GROWTH,
        "writers held for under a second": many.longest_wait_seconds < 1,
    }
    for goal, is_met in goals.items():
        print(f"{goal}: {'met' if is_met else 'MISSED'}")
    return 0 if all(goals.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
