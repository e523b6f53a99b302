"""Caches a language model's answers, and finds them again for questions that mean the same."""

import itertools
import os
import re
import struct
import zlib
from typing import Any

import redis

client = redis.from_url(
    os.getenv("REDIS_URL", "redis://localhost:6379"), decode_responses=True, protocol=2
)
INDEX, DIMENSIONS = "example:answers", 256
# Up to this cosine distance, two questions count as one. The right value depends on the model.
RADIUS = 0.2
numbers = itertools.count(1)


def call(*words: str | bytes | float) -> Any:
    return client.execute_command(*words)


def embed(text: str) -> bytes:
    """Stands in for an embedding model. It only counts the words."""
    counts = [0.0] * DIMENSIONS
    for word in re.findall(r"\w+", text.lower()):
        counts[zlib.crc32(word.encode()) % DIMENSIONS] += 1
    return struct.pack(f"<{DIMENSIONS}f", *counts)


def ask(tenant: str, question: str) -> None:
    meaning = embed(question)
    query = "@tenant:{$tenant} @meaning:[VECTOR_RANGE $radius $v]=>{$YIELD_DISTANCE_AS: distance}"
    nearest = ["SORTBY", "distance", "LIMIT", "0", "1", "RETURN", "1", "answer", "DIALECT", "2"]
    parameters: list[str | bytes | float] = ["tenant", tenant, "radius", RADIUS, "v", meaning]
    _total, *hit = call("FT.SEARCH", INDEX, query, *nearest, "PARAMS", 6, *parameters)
    if hit:
        _key, (_field, answer) = hit
        print(f"hit: {question} -> {answer}")
        return

    print(f"miss: {question}")
    # This is where the language model would be asked.
    number = next(numbers)
    key, answer = f"example:answer:{number}", f"answer {number}"
    with client.pipeline() as transaction:
        transaction.hset(key, mapping={"tenant": tenant, "meaning": meaning, "answer": answer})
        transaction.expire(key, 3600)
        transaction.execute()


vector = ["HNSW", "6", "TYPE", "FLOAT32", "DIM", str(DIMENSIONS), "DISTANCE_METRIC", "COSINE"]
schema = ["tenant", "TAG", "meaning", "VECTOR", *vector]
call("FT.CREATE", INDEX, "PREFIX", 1, "example:answer:", "SCHEMA", *schema)

ask("acme", "How do I reset my password?")
ask("acme", "how can I reset my password")
ask("acme", "Where is my parcel?")
# One tenant never gets another's answers.
ask("globex", "How do I reset my password?")
ask("acme", "where is my parcel now?")
# An answer that has expired is not found.
client.expire("example:answer:2", 0)
ask("acme", "Where is my parcel?")

call("FT.DROPINDEX", INDEX, "DD")
