"""Completes what a user has typed, most popular first. Each prefix has a sorted set of phrases."""

import os

import redis

client = redis.from_url(os.getenv("REDIS_URL", "redis://localhost:6379"), decode_responses=True)


def key_of(prefix: str) -> str:
    return f"example:complete:{prefix.casefold()}"


def record(phrase: str, searches: int = 1) -> None:
    pipeline = client.pipeline()
    # By characters, not bytes: a Chinese one takes three in UTF-8.
    for end in range(1, len(phrase) + 1):
        pipeline.zincrby(key_of(phrase[:end]), searches, phrase)
    pipeline.execute()


def complete(prefix: str) -> None:
    print(f"{prefix}:", *client.zrange(key_of(prefix), 0, 2, desc=True))


for phrase, searches in {
    "北京烤鸭": 90,
    "北京大学": 70,
    "北海道": 80,
    "北京天气": 60,
    "iPhone手机": 50,
}.items():
    record(phrase, searches)

complete("北")
complete("北京")
complete("iph")
record("北京天气", 40)
complete("北京")

client.delete(*client.scan_iter(key_of("*")))
