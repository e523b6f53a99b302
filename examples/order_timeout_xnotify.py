"""Cancels unpaid orders by XNOTIFY, which records each expiry in a stream, with the order's fields.

Events wait for a service that is away, and a consumer group gives each to one of its instances.
"""

import os
import time
from typing import Any

import redis

client = redis.from_url(os.getenv("REDIS_URL", "redis://localhost:6379"), decode_responses=True)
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
    key, transaction = f"example:order:{order}", client.pipeline()
    transaction.hset(key, "item", item)
    transaction.pexpire(key, milliseconds)
    transaction.execute()


def cancel_next(consumer: str) -> bool:
    # First take over what another instance has left unacknowledged for a minute.
    entries = client.xautoclaim(STREAM, GROUP, consumer, min_idle_time=60_000, count=1)[1]
    if not entries:
        reply: Any = client.xreadgroup(GROUP, consumer, {STREAM: ">"}, count=1, block=1000)
        entries = reply[0][1] if reply else []
    for entry_id, event in entries:
        # After a crash at this point the entry comes again, so cancelling twice must do no harm.
        print(f"{consumer} cancels {event['key']} and restocks the {event['field:item']}")
        client.xackdel(STREAM, GROUP, entry_id)
    return bool(entries)


set_up()
place(1, "tea", 30 * 60_000)
place(2, "teapot", 100)
place(3, "cup", 200)
if client.delete("example:order:1"):
    print("order 1 is paid")

while client.xlen(STREAM) < 2:
    time.sleep(0.05)
print("two orders have expired while nobody listened")

cancel_next("instance-a")
cancel_next("instance-b")

client.execute_command("XNOTIFY", "DELETE", STREAM)
client.delete(STREAM)
