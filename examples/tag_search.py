"""Finds products by their tags, with a set for each tag, and orders them by price."""

import os

import redis

client = redis.from_url(os.getenv("REDIS_URL", "redis://localhost:6379"), decode_responses=True)
PRICES = "example:catalog:prices"


def tags(*names: str) -> list[str]:
    return [f"example:catalog:tag:{name}" for name in names]


def add(product: str, price: int, *names: str) -> None:
    pipeline = client.pipeline()
    pipeline.zadd(PRICES, {product: price})
    for key in tags(*names):
        pipeline.sadd(key, product)
    pipeline.execute()


add("longjing", 40, "tea", "green", "china")
add("sencha", 25, "tea", "green", "japan")
add("keemun", 30, "tea", "black", "china")
add("teapot", 60, "ware", "china")

print("tea and china:", *sorted(client.sinter(tags("tea", "china"))))
print("black or japan:", *sorted(client.sunion(tags("black", "japan"))))
print("china but not tea:", *sorted(client.sdiff(tags("china", "tea"))))
# ZINTER adds the scores, and gives a plain set's members 1 each, so the prices decide the order.
print("green, cheapest first:", *client.zinter([PRICES, *tags("green")]))

client.delete(*client.scan_iter("example:catalog:*"))
