"""Cancels unpaid orders by XNOTIFY, which records each expiry in a stream, with the order's fields.

Events wait for a service that is away, and a consumer group gives each to one of its instances.
In a cluster, the one rule and the one stream serve every shard.
"""

import os
import time
from typing import Any

import redis

URL = os.getenv("REDIS_URL", "redis://localhost:6379")
client: Any = redis.from_url(URL, decode_responses=True)
if client.info("cluster")["cluster_enabled"]:
    client = redis.RedisCluster.from_url(URL, decode_responses=True)
STREAM, GROUP = "example:timeouts", "cancellers"


def set_up() -> None:
    """Safe to run at every start of the service."""
    rule = ["MATCH", "example:order:*", "EVENTS", 1, "expired", "WITHVALUE"]
    client.execute_command("XNOTIFY", "CREATE", STREAM, *rule)
    try:
        client.xgroup_create(STREAM, GROUP, id="0", mkstream=True)
    except redis.ResponseError as error:
        if not str(error).startswith("BUSYGROUP"):
            raise


def place(order: int, item: str, milliseconds: int) -> None:
    key, transaction = f"example:order:{order}", client.pipeline(transaction=True)
    transaction.hset(key, "item", item)
    transaction.pexpire(key, milliseconds)
    transaction.execute()


def pay(order: int) -> None:
    # DEL decides a race with the deadline. Either it removes the order, and there is no event, or
    # the order has expired, however little before, and has its entry.
    if client.delete(f"example:order:{order}"):
        print(f"order {order} is paid")
    else:
        print(f"the payment for order {order} is too late, and is refunded")


def cancel_next(consumer: str) -> bool:
    # First take over what another instance has left unacknowledged for a minute.
    entries = client.xautoclaim(STREAM, GROUP, consumer, min_idle_time=60_000, count=1)[1]
    if not entries:
        reply = client.xreadgroup(GROUP, consumer, {STREAM: ">"}, count=1, block=1000)
        entries = reply[0][1] if reply else []
    for entry_id, event in entries:
        # After a crash at this point the entry comes again, so cancelling twice must do no harm.
        print(f"{consumer} cancels {event['key']} and restocks the {event['field:item']}")
        client.xackdel(STREAM, GROUP, entry_id)
    return bool(entries)


set_up()
place(1, "tea", 30 * 60_000)
pay(1)
for order, item in (2, "teapot"), (3, "cup"):
    place(order, item, 100)
    while client.xlen(STREAM) < order - 1:
        time.sleep(0.05)
print("two orders have expired while nobody listened")
pay(3)

cancel_next("instance-a")
cancel_next("instance-b")

client.execute_command("XNOTIFY", "DELETE", STREAM)
client.delete(STREAM)
