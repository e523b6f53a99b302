"""redis-py."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis
import redis.asyncio
from redis.cache import CacheConfig

from servers import PATIENCE, wait_until


@pytest.fixture(params=[2, 3], ids=["resp2", "resp3"])
def client(request, server):
    with redis.from_url(server.url, protocol=request.param, decode_responses=True) as client:
        yield client


@pytest.fixture
def caching(server):
    settings = {"protocol": 3, "decode_responses": True, "cache_config": CacheConfig()}
    with redis.from_url(server.url, **settings) as client:
        yield client


def test_each_type(client):
    assert client.set("text", "值", ex=1000) and client.get("text") == "值"
    assert client.set("text", "other", nx=True) is None
    assert client.incrbyfloat("price", 0.1) == 0.1
    assert client.hset("hash", mapping={"a": 1, "b": 2}) == 2
    assert client.hexpire("hash", 1000, "a", "none") == [1, -2]
    assert client.hgetall("hash") == {"a": "1", "b": "2"}
    assert client.rpush("list", 1, 2) == 2 and client.lrange("list", 0, -1) == ["1", "2"]
    assert client.sadd("set", "a", "b") == 2 and set(client.smembers("set")) == {"a", "b"}
    assert client.zadd("zset", {"a": 1.5, "b": float("inf")}) == 2
    scores = dict(client.zrange("zset", 0, -1, withscores=True))
    assert scores == {"a": 1.5, "b": float("inf")}
    entry = client.xadd("stream", {"f": "v"})
    assert client.xrange("stream") == [(entry, {"f": "v"})]
    assert set(client.scan_iter(count=2)) == {
        "text",
        "price",
        "hash",
        "list",
        "set",
        "zset",
        "stream",
    }
    with pytest.raises(redis.ResponseError, match="WRONGTYPE"):
        client.lpush("text", 1)


def test_watched_transactions_lose_no_update(client):
    def increment(pipeline):
        value = int(pipeline.get("counter") or 0)
        pipeline.multi()
        pipeline.set("counter", value + 1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: client.transaction(increment, "counter"), range(100)))
    assert client.get("counter") == "100"


def test_a_lock_reloads_its_scripts(client):
    with client.lock("lock", timeout=1000) as lock:
        assert not client.lock("lock").acquire(blocking=False)
        client.script_flush()
        assert lock.extend(1000) and client.ttl("lock") > 1000
    assert not client.exists("lock")


def test_the_replies_that_it_parses_about_the_server(client):
    client.client_setname("shop")
    assert client.client_info()["name"] == "shop"
    assert "shop" in [it["name"] for it in client.client_list()]
    client.set("key", 1)
    assert client.info()["db0"]["keys"] == 1
    assert client.config_get("maxmemory-policy") == {"maxmemory-policy": "noeviction"}
    assert client.command()["get"]["arity"] == 2
    assert client.memory_stats()["keys.count"] == 1
    assert client.acl_getuser("default")["enabled"]
    client.config_set("slowlog-log-slower-than", 0)
    client.get("key")
    assert client.slowlog_get(1)[0]["command"] in ("GET key", b"GET key")


def test_a_user_logs_in_and_is_held_to_its_keys(server):
    server.call("ACL", "SETUSER", "shop", "on", ">secret", "~cart:*", "+@all")
    with redis.from_url(server.url, username="shop", password="secret") as client:
        assert client.set("cart:1", b"\xff\0") and client.get("cart:1") == b"\xff\0"
        with pytest.raises(redis.exceptions.NoPermissionError):
            client.get("other")
    with pytest.raises(redis.AuthenticationError):
        redis.from_url(server.url, username="shop", password="wrong").ping()


def test_asyncio_with_a_blocked_reader_and_a_subscriber(server):
    async def main():
        settings = {"decode_responses": True, "socket_timeout": PATIENCE}
        async with (
            redis.asyncio.from_url(server.url, **settings) as client,
            client.pubsub() as feed,
        ):
            popped, _ = await asyncio.gather(client.blpop("jobs"), client.rpush("jobs", "a"))
            assert list(popped) == ["jobs", "a"]
            await feed.subscribe("news")
            assert (await feed.get_message(timeout=PATIENCE))["type"] == "subscribe"
            assert await client.publish("news", "hello") == 1
            assert (await feed.get_message(timeout=PATIENCE))["data"] == "hello"

    asyncio.run(main())


def test_arrays_and_idempotent_streams(client, require):
    require("ARSET")
    assert client.arset("array", 5, "a", "b") == 2
    assert client.argetrange("array", 4, 6) == [None, "a", "b"]
    assert client.arring("ring", 2, "x", "y", "z") == 0
    assert client.arlastitems("ring", 2) == ["y", "z"]
    assert client.arinfo("array")["count"] == 2
    first = client.xadd("payments", {"sum": 1}, idmp=("till", "1"))
    assert client.xadd("payments", {"sum": 1}, idmp=("till", "1")) == first


def test_json_and_bloom_filters(client, require):
    require("JSON.SET")
    documents = client.json()
    assert documents.set("user", "$", {"name": "李雷", "tags": ["a"], "visits": 1})
    assert documents.arrappend("user", "$.tags", "b") == [2]
    assert documents.numincrby("user", "$.visits", 2) == [3]
    assert documents.get("user") == {"name": "李雷", "tags": ["a", "b"], "visits": 3}
    assert client.bf().madd("seen", "a", "b") == [1, 1]
    assert client.bf().mexists("seen", "a", "c") == [1, 0]


def test_the_other_sketches(client, require):
    require("CF.ADD")
    assert client.cf().insert("cuckoo", ["a", "a"], capacity=100) == [1, 1]
    assert client.cf().delete("cuckoo", "a")
    assert client.cf().count("cuckoo", "a") == 1
    assert client.cms().initbydim("counts", 100, 5)
    assert client.cms().incrby("counts", ["a", "b"], [5, 2]) == [5, 2]
    assert client.topk().reserve("top", 1, 50, 4, 0.9)
    assert client.topk().add("top", "a", "b") == [None, "a"]
    assert client.topk().list("top") == ["b"]
    assert client.tdigest().create("digest", 100)
    assert client.tdigest().add("digest", [1, 2, 3])
    assert client.tdigest().quantile("digest", 0.5) == [2]


def test_time_series(client, require):
    require("TS.ADD")
    series = client.ts()
    assert series.add("raw", 1, 0.25, labels={"room": "1"}, on_duplicate="last") == 1
    assert series.create("means", uncompressed=True)
    assert series.createrule("raw", "means", "avg", 10)
    assert series.madd([("raw", 2, 0.75), ("raw", 11, 3)]) == [2, 11]
    # The rule has not seen the sample that came before it.
    assert list(series.get("means")) == [0, 0.75]
    maxima = series.range("raw", "-", "+", aggregation_type="max", bucket_size_msec=10)
    assert [list(row) for row in maxima] == [[0, 0.75], [10, 3]]
    assert list(series.queryindex(["room=1"])) == ["raw"]
    assert len(series.mget(["room=1"], with_labels=True)) == 1
    assert len(series.mrange("-", "+", ["room=1"], groupby="room", reduce="sum")) == 1


def test_cached_reads_do_not_reach_the_server(server, caching):
    server.client.set("key", "value")
    assert [caching.get("key") for _ in range(20)] == ["value"] * 20
    assert server.client.info("commandstats")["cmdstat_get"]["calls"] == 1


@pytest.mark.parametrize(
    ("change", "value"),
    [("SET key new", "new"), ("DEL key", None), ("FLUSHALL", None), ("RENAME key other", None)],
)
def test_a_change_invalidates_the_cache(server, caching, change, value):
    server.client.set("key", "old")
    assert caching.get("key") == "old" and caching.get_cache().size == 1
    server.call(*change.split())
    wait_until(lambda: caching.get("key") == value)


def test_expiry_invalidates_the_cache(server, caching):
    def cache_a_key_with_a_deadline():
        server.client.set("key", "old", px=300)
        return caching.get("key") == "old"

    wait_until(cache_a_key_with_a_deadline)
    wait_until(lambda: caching.get("key") is None)
