"""What rests on search: the checkpointer of LangGraph, Redis OM, RedisVL and redis-py."""

import operator
from typing import Annotated, TypedDict

import pytest
import redis
from langgraph.checkpoint.redis import RedisSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt
from redis.commands.search import reducers
from redis.commands.search.aggregation import AggregateRequest, Desc
from redis.commands.search.field import NumericField, TagField, TextField
from redis.commands.search.query import Query
from redis.commands.search.suggestion import Suggestion
from redis_om import EmbeddedJsonModel, Field, HashModel, JsonModel, Migrator
from redisvl.index import SearchIndex
from redisvl.query import CountQuery, FilterQuery, TextQuery
from redisvl.query.filter import Geo, GeoRadius, Num, Tag, Text


@pytest.fixture
def server(servers):
    # A busy machine must not look like a slow query.
    return servers.start("search-timeout 0")


@pytest.fixture(autouse=True)
def has_search(require):
    require("FT.SEARCH")


class Order(TypedDict):
    steps: Annotated[list[str], operator.add]


def order_graph(saver):
    graph = StateGraph(Order)
    graph.add_node("reserve", lambda _: {"steps": ["reserved"]})
    graph.add_node("approve", lambda _: {"steps": [interrupt("ship it?")]})
    graph.add_edge(START, "reserve")
    graph.add_edge("reserve", "approve")
    return graph.compile(checkpointer=saver)


def test_a_graph_resumes_from_its_checkpoint(server):
    threads = [{"configurable": {"thread_id": name}} for name in ("ada@example.com:1", "bo-2")]
    with RedisSaver.from_conn_string(server.url) as saver:
        saver.setup()
        for thread in threads:
            paused = order_graph(saver).invoke({"steps": ["placed"]}, thread)
            assert paused["__interrupt__"][0].value == "ship it?"

    with RedisSaver.from_conn_string(server.url) as saver:
        saver.setup()
        graph = order_graph(saver)
        assert graph.get_state(threads[0]).next == ("approve",)
        done = graph.invoke(Command(resume="shipped"), threads[0])
        assert done == {"steps": ["placed", "reserved", "shipped"]}
        history = list(graph.get_state_history(threads[0]))
        assert [state.metadata["step"] for state in history] == [2, 1, 0, -1]
        assert len(list(saver.list(None, filter={"source": "input"}))) == 2

        saver.delete_thread("ada@example.com:1")
        assert saver.get_tuple(threads[0]) is None
        assert graph.get_state(threads[1]).values == {"steps": ["placed", "reserved"]}


def test_redis_om_finds_hashes_and_documents(server):
    client = redis.from_url(server.url, decode_responses=True)

    class Member(HashModel, index=True):
        name: str = Field(index=True)
        age: int = Field(index=True, sortable=True)
        bio: str = Field(index=True, full_text_search=True)

        class Meta:
            database = client

    class Address(EmbeddedJsonModel, index=True):
        city: str = Field(index=True)

        class Meta:
            embedded = True
            database = client

    class Customer(JsonModel, index=True):
        email: str = Field(index=True)
        skills: list[str] = Field(index=True)
        address: Address

        class Meta:
            database = client

    # A model without a database of its own would connect to the default port.
    assert all(model.db() is client for model in (Member, Address, Customer))
    Migrator(conn=client).run()
    Member(name="Mei Ling", age=38, bio="runs marathons").save()
    Member(name="O'Neil", age=21, bio="cooking and running").save()
    leaving = Member(name="李雷", age=50, bio="paints").save()
    Customer(email="a+b@example.com", skills=["c++", "go"], address=Address(city="Oslo")).save()
    Customer(email="c@example.com", skills=["go"], address=Address(city="Lima")).save()

    def names(*conditions):
        return [member.name for member in Member.find(*conditions).sort_by("age").all()]

    assert names() == ["O'Neil", "Mei Ling", "李雷"]
    assert names((Member.age > 30) & (Member.name != "Mei Ling")) == ["李雷"]
    assert names((Member.name == "O'Neil") | (Member.age >= 50)) == ["O'Neil", "李雷"]
    assert names(Member.bio % "run") == ["O'Neil", "Mei Ling"]
    Member.delete(leaving.pk)
    assert Member.find().count() == 2
    assert Customer.find(Customer.address.city == "Oslo").first().email == "a+b@example.com"
    assert Customer.find(Customer.email == "a+b@example.com").count() == 1
    assert Customer.find(Customer.skills << ["go"]).count() == 2


@pytest.mark.parametrize("storage", ["hash", "json"])
def test_redisvl_filters(server, storage):
    vector = {"dims": 2, "algorithm": "hnsw", "distance_metric": "cosine", "datatype": "float32"}
    schema = {
        "index": {"name": "shops", "prefix": "shop", "storage_type": storage},
        "fields": [
            {"name": "name", "type": "text"},
            {"name": "kind", "type": "tag", "attrs": {"index_missing": True}},
            {"name": "rating", "type": "numeric", "attrs": {"sortable": True}},
            {"name": "place", "type": "geo"},
            {"name": "meaning", "type": "vector", "attrs": vector},
        ],
    }
    index = SearchIndex.from_dict(schema, redis_url=server.url)
    assert not index.exists()
    index.create()
    shops = [
        {"name": "Green Teas", "kind": "tea-house", "rating": 4.5, "place": "2.35,48.85"},
        {"name": "Tea and Cakes", "kind": "bakery", "rating": 3, "place": "116.4,39.9"},
        {"name": "Corner Shop", "rating": 1, "place": "2.36,48.86"},
    ]
    keys = index.load(shops)

    def ratings(condition):
        query = FilterQuery(condition, return_fields=["rating"], sort_by="rating")
        return [float(hit["rating"]) for hit in index.query(query)]

    assert ratings(Tag("kind") == ["tea-house", "bakery"]) == [3, 4.5]
    assert ratings(Tag("kind") != "bakery") == [1, 4.5]
    assert ratings(Tag("kind").is_missing()) == [1]
    assert ratings((Num("rating") >= 3) & (Text("name") % "cak*")) == [3]
    assert ratings((Num("rating") < 2) | (Text("name") == "green teas")) == [1, 4.5]
    assert ratings(Geo("place") == GeoRadius(2.35, 48.85, 5, "km")) == [1, 4.5]
    best = index.query(TextQuery("green tea", "name", stopwords=None, return_fields=["name"]))
    assert [hit["name"] for hit in best] == ["Green Teas", "Tea and Cakes"]

    reopened = SearchIndex.from_existing("shops", redis_url=server.url)
    assert reopened.schema.fields["meaning"].attrs.dims == 2
    reopened.drop_keys(keys[0])
    assert reopened.query(CountQuery(Num("rating") > 0)) == 2
    reopened.delete(drop=True)
    assert server.client.dbsize() == 0


def test_redis_py_searches_aggregates_and_suggests(server):
    client = redis.from_url(server.url, protocol=2, decode_responses=True)
    shop = client.ft("shop")
    shop.create_index([TextField("name"), TagField("kind"), NumericField("price", sortable=True)])
    for number, (name, kind) in enumerate([("red shoes", "a"), ("shoe rack", "b"), ("hat", "a")]):
        client.hset(f"p:{number}", mapping={"name": name, "kind": kind, "price": number + 1})

    found = shop.search(Query("shoe").sort_by("price", asc=False).highlight())
    assert [hit.name for hit in found.docs] == ["<b>shoe</b> rack", "red <b>shoes</b>"]
    totals = AggregateRequest("*").group_by("@kind", reducers.sum("@price").alias("sum"))
    rows = shop.aggregate(totals.sort_by(Desc("@sum"))).rows
    assert rows == [["kind", "a", "sum", "4"], ["kind", "b", "sum", "2"]]
    assert int(shop.info()["num_docs"]) == 3
    assert shop.sugadd("names", Suggestion("red shoes", 2), Suggestion("rack", 1)) == 2
    assert [it.string for it in shop.sugget("names", "rad", fuzzy=True)] == ["red shoes", "rack"]
