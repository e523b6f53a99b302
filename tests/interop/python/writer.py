"""redis-py as a writer; see programs.py and writers.py."""

import json
import sys
import threading
import time

from redis import RedisCluster, Sentinel
from redis.cluster import ClusterNode

NAME = "redis-py"
MAX_WRITES = 100_000
MAX_ERRORS = 10

state = {"acknowledged": 0, "errors": []}
stopped = threading.Event()


def connect(topology, addresses):
    seeds = [(host, int(port)) for host, port in (it.split(":") for it in addresses)]
    if topology == "sentinel":
        return Sentinel(seeds, socket_timeout=10).master_for("shop")
    return RedisCluster(startup_nodes=[ClusterNode(*seed) for seed in seeds], socket_timeout=10)


def write(client, tags):
    while not stopped.is_set() and (number := state["acknowledged"]) < MAX_WRITES:
        try:
            client.sadd(f"{{{tags[number % len(tags)]}}}:{NAME}:{number // 128}", number)
            state["acknowledged"] += 1
            time.sleep(0.005)
        # Not only its own errors: an ASK to a node without slots makes it raise AttributeError.
        except Exception as error:
            state["errors"] = [*state["errors"], f"{type(error).__name__}: {error}"][-MAX_ERRORS:]
            time.sleep(0.1)


for line in sys.stdin:
    match line.split():
        case ["write", topology, tags, *addresses]:
            arguments = [connect(topology, addresses), tags.split(",")]
            thread = threading.Thread(target=write, args=arguments, daemon=True)
            thread.start()
        case ["stop"]:
            stopped.set()
            thread.join()
    print(json.dumps({NAME: state}), flush=True)
