"""Clients keep writing while `redis-cli --cluster` changes a cluster, and through failovers."""

import pytest

import programs
from cluster import Cluster, run_tool, tool, view_of
from servers import HOST, wait_until
from writers import Writers, key_of

CLIENTS = {"jedis", "lettuce", "redisson", "spring", "redis-py", "ioredis"}
MOVED_SLOTS = 300


@pytest.fixture
def cluster(servers):
    cluster = Cluster(servers)
    cluster.check()
    return cluster


@pytest.fixture
def writers(cluster, jvm):
    with (
        programs.python() as python,
        programs.node() as node,
        Writers([jvm, python, node], "cluster", cluster.nodes) as writers,
    ):
        assert set(writers.advance()) == CLIENTS
        yield writers


def test_growing_and_shrinking_loses_nothing(cluster, writers):
    seed, added = cluster.nodes[0].address, cluster.start_node()
    tool("add-node", added.address, seed)
    cluster.nodes.append(added)
    cluster.settle(primaries=4)

    amount = ["--cluster-slots", MOVED_SLOTS]
    tool("reshard", seed, "--cluster-from", "all", "--cluster-to", added.id, *amount)
    cluster.settle(primaries=4)
    cluster.check()
    # The tool rounds each source's share.
    assert abs(len(cluster.view()[added.id].slots) - MOVED_SLOTS) < 3
    grown = writers.advance()
    assert added.client.dbsize() > 0
    writers.assert_kept(cluster.reader(), until=grown)
    # Shrinking is not held to this: Redis is down for an instant as a node loses its last slot.
    assert "CLUSTERDOWN" not in str(writers.errors())

    tool("rebalance", seed, "--cluster-weight", f"{added.id}=0")
    cluster.settle()
    assert not cluster.view()[added.id].slots
    writers.advance()
    tool("del-node", seed, added.id)
    cluster.nodes.remove(added)
    wait_until(lambda: all(added.id not in view_of(it) for it in cluster.nodes))
    cluster.settle(primaries=3)
    cluster.check()
    writers.assert_kept(cluster.reader(), until=writers.advance())


def open_slot_of(cluster, key):
    """Begins to move the key's slot, as a reshard does."""
    slot = cluster.nodes[0].call("CLUSTER", "KEYSLOT", key)
    source = cluster.owner_of(slot)
    target = next(it for it in cluster.primaries() if it is not source)
    target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", source.id)
    source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", target.id)
    assert f"The following slots are open: {slot}" in run_tool("check", source.address).stdout
    return slot, source, target


def fix(cluster):
    tool("fix", cluster.nodes[0].address)
    cluster.settle(primaries=3)
    cluster.check()


def test_a_half_moved_slot_is_served_and_then_fixed(cluster, writers):
    # The tool gives a split slot to the node with more of its keys. If that is the target, even
    # Redis loses the source's.
    ballast = {f"{key_of('ballast', 0)}:{n}": n for n in range(5000)}
    cluster.reader().mset(ballast)
    slot, source, target = open_slot_of(cluster, key_of("any", 0))
    moved = {key_of(client, 0) for client in CLIENTS}
    assert source.call("MIGRATE", HOST, target.port, "", 0, 60_000, "KEYS", *moved) == "OK"

    # Each client makes a new key in that slot, and is told to ask the target.
    counts = writers.advance()
    assert writers.errors() == {}
    written = set(target.call("CLUSTER", "GETKEYSINSLOT", slot, 10_000)) - moved
    assert {key.split(":")[1] for key in written} == CLIENTS

    # The tool takes a split slot out of service, and copies its keys unguarded.
    writers.stop()
    fix(cluster)
    assert cluster.owner_of(slot) is source
    assert target.call("CLUSTER", "COUNTKEYSINSLOT", slot) == 0
    assert cluster.reader().exists(*ballast) == len(ballast)

    # A move of which no key has gone yet is completed instead.
    slot, source, target = open_slot_of(cluster, key_of("any", 1))
    fix(cluster)
    assert cluster.owner_of(slot) is target
    writers.assert_kept(cluster.reader(), until=counts)


def test_a_manual_failover_loses_nothing_and_a_crash_only_the_unreplicated(cluster, writers):
    first = cluster.owner_of(0)
    second = cluster.replica_of(first)
    assert second.call("CLUSTER", "FAILOVER") == "OK"
    wait_until(second.is_primary)
    cluster.settle(primaries=3)
    assert cluster.replica_of(second) is first
    replicated = writers.advance()
    writers.assert_kept(cluster.reader(), until=replicated)

    first.catch_up_with(second)
    second.kill()
    crashed = writers.counts()
    cluster.nodes.remove(second)
    wait_until(first.is_primary)
    cluster.settle(primaries=3)
    resumed, reader = writers.advance(), cluster.reader()
    writers.assert_kept(reader, until=replicated)
    writers.assert_kept(reader, since=crashed, until=resumed)


def test_springs_expiration_listener_hears_every_shard(cluster, jvm, require):
    require("XNOTIFY")
    for node in cluster.nodes:
        node.call("CONFIG", "SET", "cluster-keyspace-events", "all")
    outcome = jvm.ask("test", "SpringOnCluster", cluster.nodes[0].address)
    assert not outcome["failures"], "\n".join(outcome["failures"])
    assert outcome["passed"] == 1
