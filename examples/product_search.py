"""Searches products in Chinese and English, counts them by kind, and completes what is typed."""

import os
from typing import Any

import redis

client = redis.from_url(
    os.getenv("REDIS_URL", "redis://localhost:6379"), decode_responses=True, protocol=2
)
INDEX, NAMES = "example:products", "example:product-names"


def call(*words: str | float) -> Any:
    return client.execute_command(*words)


def add(number: int, name: str, kind: str, price: float, sold: int) -> None:
    client.hset(f"example:product:{number}", mapping={"name": name, "kind": kind, "price": price})
    call("FT.SUGADD", NAMES, name, sold)


def search(words: str, most: float = 10_000) -> None:
    # What a user types goes in parameters, where no character has a meaning.
    typed = {f"w{at}": word for at, word in enumerate(words.split())}
    query = " ".join(f"${name}" for name in typed) + " @price:[0 $most]"
    parameters = [str(item) for pair in (typed | {"most": most}).items() for item in pair]
    options = ["RETURN", "1", "name", "HIGHLIGHT", "TAGS", "[", "]", "SORTBY", "price"]
    _total, *hits = call(
        "FT.SEARCH", INDEX, query, *options, "PARAMS", len(parameters), *parameters, "DIALECT", 2
    )
    print(f"{words}:", ", ".join(name for _, name in hits[1::2]))


def complete(prefix: str) -> None:
    # One character is too little to allow for a slip.
    fuzzy = ["FUZZY"] if len(prefix) > 2 else []
    print(f"{prefix}…", ", ".join(call("FT.SUGGET", NAMES, prefix, *fuzzy)))


# With this language, Chinese is cut into words, and English is stemmed as usual.
schema = ["name", "TEXT", "kind", "TAG", "price", "NUMERIC", "SORTABLE"]
call("FT.CREATE", INDEX, "PREFIX", 1, "example:product:", "LANGUAGE", "chinese", "SCHEMA", *schema)
add(1, "无线耳机 wireless headphones", "audio", 299, sold=80)
add(2, "无线鼠标 wireless mouse", "office", 89, sold=120)
add(3, "Running shoes 跑步鞋", "sport", 459, sold=60)
add(4, "运动耳机 for runs", "audio", 159, sold=30)

search("耳机")
search("run")
search("wireless 耳机", most=300)
# The next query sees this write.
client.hset("example:product:4", "name", "运动手表")
search("耳机")

count = ["GROUPBY", "1", "@kind", "REDUCE", "COUNT", "0", "AS", "count", "SORTBY", "1", "@kind"]
_groups, *rows = call("FT.AGGREGATE", INDEX, "*", *count)
print(", ".join(f"{kind} {count}" for _, kind, _, count in rows))

complete("无")
complete("runing")

call("FT.DROPINDEX", INDEX, "DD")
client.delete(NAMES)
