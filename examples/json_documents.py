"""Keeps an order as a JSON document, and reads and changes parts of it in place."""

import os

import redis

client = redis.from_url(os.getenv("REDIS_URL", "redis://localhost:6379"), decode_responses=True)
documents = client.json()
ORDER = "example:document"

documents.set(ORDER, "$", {"buyer": "李雷", "items": [{"name": "tea", "price": 4, "count": 1}]})
documents.arrappend(ORDER, "$.items", {"name": "teapot", "price": 30, "count": 1})
documents.numincrby(ORDER, '$.items[?(@.name == "tea")].count', 2)
documents.merge(ORDER, "$", {"address": {"city": "北京"}})

print("counts:", documents.get(ORDER, "$.items[*].count"))
print("dearer than 10:", documents.get(ORDER, "$.items[?(@.price > 10)].name"))
print("city:", documents.get(ORDER, "$..city"))

client.delete(ORDER)
