"""A lock that keeps several buyers from selling the same item twice.

It ends by itself if its holder dies. A holder that outlasts the lease has lost it, and so may one
whose primary fails over before the lock is replicated.
"""

import os
import secrets
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import redis

client = redis.from_url(os.getenv("REDIS_URL", "redis://localhost:6379"), decode_responses=True)


@contextmanager
def locked(name: str, lease_seconds: int = 30) -> Iterator[None]:
    token = secrets.token_hex()
    while not client.set(name, token, nx=True, ex=lease_seconds):
        time.sleep(0.005)
    try:
        yield
    finally:
        # A plain DEL could remove the lock of the next holder, once the lease has ended.
        client.delex(name, ifeq=token)


def buy(_buyer: int) -> bool:
    with locked("example:stock:lock"):
        stock = int(client.get("example:stock") or 0)
        if stock > 0:
            client.set("example:stock", stock - 1)
        return stock > 0


client.set("example:stock", 20)
with ThreadPoolExecutor(8) as pool:
    sold = sum(pool.map(buy, range(50)))
print(f"50 buyers, {sold} sold, {int(client.getdel('example:stock') or 0)} left")
