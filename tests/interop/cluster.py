"""Three primaries with a replica each, managed by `redis-cli --cluster`."""

import os
import shutil
import subprocess
from dataclasses import dataclass

import redis
from redis.cluster import ClusterNode

from servers import HOST, PATIENCE, wait_until

SLOTS = 16_384


@dataclass
class Member:
    """A line of CLUSTER NODES."""

    flags: set
    primary: str
    slots: set


def parse_member(words):
    ranges = [it.split("-") for it in words[8:] if not it.startswith("[")]
    slots = {slot for it in ranges for slot in range(int(it[0]), int(it[-1]) + 1)}
    return Member(set(words[2].split(",")) - {"myself"}, words[3], slots)


def view_of(node):
    lines = [line.split() for line in node.call("CLUSTER", "NODES").splitlines()]
    return {words[0]: parse_member(words) for words in lines}


def run_tool(*arguments):
    program = shutil.which("redis-cli", path=os.environ.get("REDIS_BIN"))
    assert program, "redis-cli must be in $REDIS_BIN, or without that on the PATH"
    outcome = subprocess.run(
        [program, "--cluster", *map(str, arguments), "--cluster-yes"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=2 * PATIENCE,
    )
    print("redis-cli --cluster", *arguments, "\n", outcome.stdout[-2000:])
    return outcome


def tool(*arguments):
    outcome = run_tool(*arguments)
    assert outcome.returncode == 0, outcome.stdout[-2000:]
    return outcome.stdout


class Cluster:
    def __init__(self, servers):
        self.servers = servers
        self.nodes = [self.start_node() for _ in range(6)]
        tool("create", *(it.address for it in self.nodes), "--cluster-replicas", 1)
        self.settle(primaries=3)

    def start_node(self):
        node = self.servers.start("cluster-enabled yes", "cluster-node-timeout 5000")
        node.id = node.call("CLUSTER", "MYID")
        return node

    def view(self):
        return view_of(self.nodes[0])

    def primaries(self):
        view = self.view()
        return [it for it in self.nodes if "master" in view[it.id].flags]

    def owner_of(self, slot):
        view = self.view()
        return next(it for it in self.nodes if slot in view[it.id].slots)

    def replica_of(self, primary):
        view = self.view()
        return next(it for it in self.nodes if view[it.id].primary == primary.id)

    def settle(self, primaries=None):
        """Waits until the living nodes agree, serve every slot, and have synchronised."""

        def settled():
            views = [view_of(node) for node in self.nodes]
            members = [views[0].get(node.id) for node in self.nodes]
            return (
                all(view == views[0] for view in views)
                and all(it and it.flags in ({"master"}, {"slave"}) for it in members)
                and sum(len(it.slots) for it in members) == SLOTS
                and primaries in (None, sum("master" in it.flags for it in members))
                and all("cluster_state:ok" in it.call("CLUSTER", "INFO") for it in self.nodes)
                and all(it.is_primary() or it.is_linked() for it in self.nodes)
            )

        wait_until(settled, lambda: "\n".join(it.call("CLUSTER", "NODES") for it in self.nodes))

    def check(self):
        report = tool("check", self.nodes[0].address)
        assert "All nodes agree about slots configuration" in report
        assert f"All {SLOTS} slots covered" in report

    def reader(self):
        seeds = [ClusterNode(HOST, it.port) for it in self.nodes]
        return redis.RedisCluster(startup_nodes=seeds, socket_timeout=PATIENCE)
