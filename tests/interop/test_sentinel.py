"""Clients follow a primary with two replicas and three sentinels through two failovers."""

import redis

import programs
from servers import HOST, wait_until
from writers import Writers

CLIENTS = {"jedis", "lettuce", "redisson", "spring", "redis-py"}


def details(sentinel, subject):
    reply = sentinel.call("SENTINEL", subject, "shop")
    return [dict(zip(it[::2], it[1::2], strict=True)) for it in reply]


def knows(sentinel, primary, replicas):
    """Whether it agrees on the roles, and has heard from the other sentinels and those replicas."""
    fit = {
        int(it["port"])
        for it in details(sentinel, "REPLICAS")
        if it["flags"] == "slave"
        and it["master-link-status"] == "ok"
        and int(it["master-port"]) == primary.port
    }
    return (
        sentinel.call("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "shop") == [HOST, str(primary.port)]
        and [it["flags"] for it in details(sentinel, "SENTINELS")] == ["sentinel"] * 2
        and fit == {it.port for it in replicas}
    )


def accepts_failover(sentinel):
    try:
        return sentinel.call("SENTINEL", "FAILOVER", "shop") == "OK"
    except redis.ResponseError as error:
        assert str(error).startswith(("INPROG", "NOGOODSLAVE"))
        return False


def test_clients_follow_a_crash_and_a_manual_failover(servers, jvm):
    first = servers.start()
    second, third = (
        servers.start(f"replicaof {HOST} {first.port}", f"replica-priority {priority}")
        for priority in (10, 20)
    )
    wait_until(lambda: second.is_linked() and third.is_linked())
    sentinels = [
        servers.start_sentinel(
            f"sentinel monitor shop {HOST} {first.port} 2",
            "sentinel down-after-milliseconds shop 2000",
            "sentinel failover-timeout shop 10000",
        )
        for _ in range(3)
    ]
    wait_until(lambda: all(knows(it, first, [second, third]) for it in sentinels))

    with programs.python() as python, Writers([jvm, python], "sentinel", sentinels) as writers:
        replicated = writers.advance()
        assert set(replicated) == CLIENTS
        second.catch_up_with(first)
        first.kill()
        crashed = writers.counts()
        wait_until(second.is_primary)
        resumed = writers.advance()
        writers.assert_kept(second.client, until=replicated)
        writers.assert_kept(second.client, since=crashed, until=resumed)

        # This time the old primary stays up, and clients must leave it all the same.
        wait_until(lambda: all(knows(it, second, [third]) for it in sentinels))
        third.catch_up_with(second)
        wait_until(lambda: accepts_failover(sentinels[0]))
        wait_until(third.is_primary)
        wait_until(second.is_linked)
        demoted = writers.counts()
        moved = writers.advance()
        writers.assert_kept(third.client, since=crashed, until=resumed)
        writers.assert_kept(third.client, since=demoted, until=moved)
