"""What rests on vector search: RedisVL, LangChain, the store of LangGraph, and Spring AI."""

import subprocess

import numpy
import pytest
from langchain_core.embeddings import Embeddings
from langchain_redis import RedisConfig, RedisVectorStore
from langgraph.store.redis import RedisStore
from redisvl.extensions.cache.llm import SemanticCache
from redisvl.index import SearchIndex
from redisvl.query import (
    AggregateHybridQuery,
    HybridQuery,
    MultiVectorQuery,
    Vector,
    VectorQuery,
    VectorRangeQuery,
)
from redisvl.query.filter import Num, Tag
from redisvl.utils.vectorize import CustomVectorizer

from programs import HERE

WORDS = ["tea", "green", "coffee", "tent"]
PRODUCTS = [
    {"name": "green tea", "kind": "drink", "price": 4},
    {"name": "black tea", "kind": "drink", "price": 3},
    {"name": "green tent", "kind": "gear", "price": 90},
    {"name": "coffee", "kind": "drink", "price": 5},
]
# The cosine distances of these from "green tea".
DISTANCES = [0, 1 - 0.5**0.5, 0.5, 1]
NAMES = [product["name"] for product in PRODUCTS]


def embed(text, **_):
    """Stands in for a model: it says which of a few words a text has, or that it has none."""
    known = [float(word in text) for word in WORDS]
    return [*known, float(not any(known))]


DIMENSIONS = len(embed(""))


class Words(Embeddings):
    def embed_documents(self, texts):
        return [embed(text) for text in texts]

    def embed_query(self, text):
        return embed(text)


@pytest.fixture
def server(servers):
    # A busy machine must not look like a slow query.
    return servers.start("search-timeout 0")


@pytest.fixture(autouse=True)
def has_search(require):
    require("FT.HYBRID")


@pytest.fixture(params=["hash", "json"])
def index(server, request):
    vector = {"dims": DIMENSIONS, "distance_metric": "cosine", "datatype": "float32"}
    fields = [
        {"name": "name", "type": "text"},
        {"name": "kind", "type": "tag"},
        {"name": "price", "type": "numeric"},
        {"name": "meaning", "type": "vector", "attrs": {**vector, "algorithm": "hnsw"}},
        {"name": "copy", "type": "vector", "attrs": {**vector, "algorithm": "flat"}},
    ]
    about = {"name": "shop", "prefix": "product", "storage_type": request.param}
    index = SearchIndex.from_dict({"index": about, "fields": fields}, redis_url=server.url)
    index.create()
    for product in PRODUCTS:
        meaning = embed(product["name"])
        if request.param == "hash":
            meaning = numpy.array(meaning, dtype="float32").tobytes()
        index.load([{**product, "meaning": meaning, "copy": meaning}])
    return index


def column(hits, name):
    return [hit[name] for hit in hits]


def near(hits, name, numbers):
    return [float(it) for it in column(hits, name)] == pytest.approx(numbers, abs=1e-5)


def test_redisvl_finds_the_nearest_and_those_in_range(index):
    tea, shown = embed("green tea"), {"return_fields": ["name"]}
    for field in "meaning", "copy":
        hits = index.query(VectorQuery(tea, field, num_results=3, **shown))
        assert column(hits, "name") == NAMES[:3]
        assert near(hits, "vector_distance", DISTANCES[:3])

    dear = (Tag("kind") == "drink") & (Num("price") > 3)
    tuned = {"hybrid_policy": "BATCHES", "batch_size": 2, "ef_runtime": 50}
    hits = index.query(VectorQuery(tea, "meaning", filter_expression=dear, **tuned, **shown))
    assert column(hits, "name") == ["green tea", "coffee"]

    in_range = VectorRangeQuery(tea, "meaning", distance_threshold=0.6, epsilon=0.05, **shown)
    assert column(index.query(in_range), "name") == NAMES[:3]
    in_range.set_filter(Tag("kind") == "gear")
    assert near(index.query(in_range), "vector_distance", [0.5])

    both = [Vector(vector=tea, field_name="meaning"), Vector(vector=tea, field_name="copy")]
    hits = index.query(MultiVectorQuery(both, **shown))
    assert column(hits, "name") == NAMES
    assert near(hits, "combined_score", [2 - distance for distance in DISTANCES])


@pytest.mark.filterwarnings("ignore:.*experimental")
def test_redisvl_combines_text_and_vectors(index):
    sides = ("tent", "name", embed("green tea"), "meaning")
    shown = {"return_fields": ["name"], "stopwords": None}
    named = {"yield_vsim_score_as": "similarity", "yield_combined_score_as": "both", **shown}

    hits = index.query(HybridQuery(*sides, combination_method="LINEAR", **named))
    assert column(hits, "name") == ["green tent", "green tea", "black tea", "coffee"]
    assert near(hits, "similarity", [1 - DISTANCES[at] / 2 for at in (2, 0, 1, 3)])

    within = {"vector_search_method": "RANGE", "range_radius": 0.4}
    drinks = {"filter_expression": Tag("kind") == "drink", "combination_method": "RRF"}
    hits = index.query(HybridQuery("black", *sides[1:], **within, **drinks, **named))
    # RedisVL makes the words optional, so the text side finds every drink.
    assert column(hits, "name") == ["black tea", "green tea", "coffee"]
    assert ["similarity" in hit for hit in hits] == [True, True, False]

    hits = index.query(AggregateHybridQuery(*sides, alpha=0.5, num_results=3, **shown))
    assert column(hits, "name") == ["green tent", "green tea", "black tea"]


def test_redisvl_caches_answers_by_meaning(server):
    cache = SemanticCache(
        vectorizer=CustomVectorizer(embed),
        distance_threshold=0.1,
        ttl=1000,
        filterable_fields=[{"name": "user", "type": "tag"}],
        redis_url=server.url,
    )
    key = cache.store("how do I brew green tea?", "At 80 degrees.", filters={"user": "ada"})
    cache.store("how do I grind coffee?", "Coarsely.", filters={"user": "bo"})

    assert column(cache.check("green tea, how?"), "response") == ["At 80 degrees."]
    assert cache.check("black tea, how?") == []
    assert len(cache.check("black tea, how?", distance_threshold=0.3)) == 1
    assert cache.check("green tea", filter_expression=Tag("user") == "bo") == []
    assert 0 < server.client.ttl(key) <= 1000
    server.client.pexpireat(key, 1)
    assert cache.check("green tea, how?") == []
    cache.delete()
    assert server.client.dbsize() == 0


@pytest.mark.parametrize("storage", ["hash", "json"])
def test_langchain_retrieves_documents(server, storage):
    config = RedisConfig(
        index_name="docs",
        redis_url=server.url,
        storage_type=storage,
        metadata_schema=[{"name": "kind", "type": "tag"}, {"name": "price", "type": "numeric"}],
    )
    store = RedisVectorStore(Words(), config=config)
    facts = [{"kind": it["kind"], "price": it["price"]} for it in PRODUCTS]
    store.add_texts(NAMES, facts, keys=list("abcd"))

    def texts(documents):
        return [document.page_content for document in documents]

    hits = store.similarity_search_with_score("green tea", k=3)
    assert texts(document for document, _ in hits) == NAMES[:3]
    assert [score for _, score in hits] == pytest.approx(DISTANCES[:3], abs=1e-5)
    (gear,) = store.similarity_search("green tea", filter=Tag("kind") == "gear")
    assert (gear.page_content, gear.metadata["price"]) == ("green tent", 90)
    assert texts(store.similarity_search("green tea", distance_threshold=0.3)) == NAMES[:2]
    diverse = store.max_marginal_relevance_search("green tea", k=2, lambda_mult=0.1)
    assert texts(diverse) == ["green tea", "coffee"]
    assert store.delete(["a"])
    assert texts(store.as_retriever(search_kwargs={"k": 1}).invoke("green tea")) == ["black tea"]


def test_langgraph_recalls_memories(server):
    index = {"dims": DIMENSIONS, "embed": Words(), "fields": ["name"], "distance_type": "cosine"}
    with RedisStore.from_conn_string(server.url, index=index) as store:
        store.setup()
        for number, product in enumerate(PRODUCTS):
            store.put(("likes", "ada"), str(number), product)
        store.put(("likes", "bo"), "9", PRODUCTS[0])

        def recalled(**options):
            return store.search(("likes", "ada"), query="green tea", **options)

        hits = recalled(limit=3)
        assert [hit.value for hit in hits] == PRODUCTS[:3]
        assert [1 - hit.score for hit in hits] == pytest.approx(DISTANCES[:3], abs=1e-5)
        assert [hit.key for hit in recalled(filter={"kind": "gear"})] == ["2"]
        store.delete(("likes", "ada"), "0")
        assert [hit.key for hit in recalled(limit=1)] == ["1"]
        assert store.get(("likes", "bo"), "9").value == PRODUCTS[0]


def test_spring_ai_stores_and_filters_documents(server):
    target = HERE / "spring-ai/target"
    classpath = f"{target / 'classes'}:{(target / 'classpath').read_text()}"
    output = subprocess.check_output(["java", "-cp", classpath, "Store", server.url], text=True)
    assert output.splitlines() == [
        "[green tea 100, black tea 85, green tent 75]",
        "[green tea 100, black tea 85]",
        "[black tea 85, coffee 50]",
        "[black tea 85, coffee 50]",
    ]
