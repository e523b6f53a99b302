"""Cancels unpaid orders when their keys expire, by pub/sub.

The event names only the key, and is lost if nobody listens.
order_timeout_xnotify.py has neither flaw.
"""

import os

import redis

client = redis.from_url(os.getenv("REDIS_URL", "redis://localhost:6379"), decode_responses=True)

# E publishes on a channel for each kind of event, and x turns on `expired`.
classes = client.config_get("notify-keyspace-events")["notify-keyspace-events"]
client.config_set("notify-keyspace-events", f"{classes}Ex")

events = client.pubsub()
events.subscribe(f"__keyevent@{client.client_info()['db']}__:expired")
next(events.listen())  # The confirmation: from here on, no event passes unheard.

client.set("example:unpaid:1", "tea", ex=30 * 60)
client.set("example:unpaid:2", "teapot", px=200)  # A short deadline, so as not to keep you waiting.

# Of a payment and the deadline, exactly one removes the key.
if client.delete("example:unpaid:1"):
    print("order 1 is paid")

for event in events.listen():
    if event["data"].startswith("example:unpaid:"):
        print(f"order {event['data'].removeprefix('example:unpaid:')} is cancelled")
        break
