#!/usr/bin/env python3
"""Measures how much faster two cores are than one at a stream, at expiry and at adding jobs."""

import argparse
import os
import random
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

from servers import Server, encode

ROOT = Path(__file__).resolve().parent.parent
KEYS, COMMANDS, ROUNDS, TARGET = 1_000_000, 4_000_000, 3, 1.5
EMPTY_SNAPSHOT = b"REDIS0011\xff" + bytes(8)
JOBS, QUEUES = 200_000, 8
# As job queues do, it makes a key's name from a counter, and so cannot declare it.
ADD_JOB = """
local job, id = cjson.decode(ARGV[1]), redis.call('INCR', KEYS[1] .. ':id')
redis.call('HSET', KEYS[1] .. ':' .. id, 'name', job.name, 'data', cjson.encode(job.data))
redis.call('LPUSH', KEYS[1] .. ':wait', id)
redis.call('XADD', KEYS[1] .. ':events', 'MAXLEN', '~', 1000, '*', 'event', 'waiting', 'job', id)
return id
"""
JOB = '{"name":"mail","data":{"to":"a@example.com","items":[1,2,3]}}'


@cache
def recorded_stream() -> bytes:
    """What a primary sends for SETs of random keys."""
    template = encode(["SET", "key:########", "v" * 32]).replace(b"########", b"%08d")
    keys = random.Random(1).choices(range(KEYS), k=COMMANDS)
    return b"".join(template % key for key in keys)


def apply(program: str, cpus: list[int]) -> float:
    """Seconds from the stream's first byte until the replica acknowledges its last."""
    stream = recorded_stream()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        primary = "--replicaof", "127.0.0.1", listener.getsockname()[1]
        with start(program, cpus, *primary), listener.accept()[0] as link:
            link.settimeout(120)
            lines = link.makefile("rb")
            for line in lines:
                if line == b"PSYNC\r\n":
                    break
                if line in (b"PING\r\n", b"REPLCONF\r\n"):
                    link.sendall(b"+OK\r\n")
            link.sendall(b"+FULLRESYNC %s 0\r\n$18\r\n%s" % (b"0" * 40, EMPTY_SNAPSHOT))
            next(line for line in lines if line == b"ACK\r\n")
            began = time.perf_counter()
            link.sendall(stream)
            link.sendall(encode(["REPLCONF", "GETACK", "*"]))
            next(line for line in lines if line[:-2].isdigit() and int(line) >= len(stream))
            return time.perf_counter() - began


def expire(program: str, cpus: list[int]) -> float:
    """Seconds from a deadline that all keys share until none is left."""
    with start(program, cpus) as server:
        client = server.client()
        deadline = int(time.time()) + 6
        fill = "for n = 1, ARGV[1] do redis.call('set', 'key:' .. n, 'v', 'exat', ARGV[2]) end"
        client("EVAL", fill, 0, KEYS, deadline)
        time.sleep(deadline - time.time())
        while client("DBSIZE"):
            time.sleep(0.002)
        return time.time() - deadline


def jobs(program: str, cpus: list[int]) -> float:
    """Seconds in which 50 connections add jobs to random queues, 16 at a time."""
    with start(program, cpus) as server:
        sha = server.client()("SCRIPT", "LOAD", ADD_JOB)
        load = "random", server.port, 50, 16, JOBS, QUEUES, "EVALSHA", sha, 1, "queue:########", JOB
        tool = Path(program).with_name("russet-bench")
        return float(subprocess.check_output([tool, *map(str, load)]).split()[0])


def start(program: str, cpus: list[int], *flags: object) -> Server:
    """This process keeps to the same cores, so that one core has no help from the other."""
    os.sched_setaffinity(0, cpus)
    return Server(program, "--io-threads", len(cpus), "--busy-reply-threshold", 0, *flags)


def main() -> int:
    measures: dict[str, Callable[[str, list[int]], float]]
    measures = {"apply": apply, "expire": expire, "jobs": jobs}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", nargs="?", choices=measures)
    parser.add_argument("--program", default=str(ROOT / "target/release/russet"))
    args = parser.parse_args()
    cpus = sorted(os.sched_getaffinity(0))[:2]
    gains = []
    for name in [args.what] if args.what else measures:
        rounds = [[measures[name](args.program, cpus[:n]) for n in (1, 2)] for _ in range(ROUNDS)]
        one, two = (sorted(times)[ROUNDS // 2] for times in zip(*rounds, strict=True))
        gains.append(one / two)
        print(f"{name}: {one:.3f} s on one core, {two:.3f} s on two; {one / two:.2f} times")
    return int(min(gains) < TARGET)


if __name__ == "__main__":
    sys.exit(main())
