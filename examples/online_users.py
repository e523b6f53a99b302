"""Who is online: a set whose members expire, so that nothing has to sweep it."""

import os
import time

import redis

client = redis.from_url(os.getenv("REDIS_URL", "redis://localhost:6379"), decode_responses=True)
ONLINE, IDLE_SECONDS = "example:online", 60


def heartbeat(user: str) -> None:
    # SADDEX adds the user, or starts the TTL of one who is there anew.
    if client.execute_command("SADDEX", ONLINE, IDLE_SECONDS, user):
        print(f"{user} has come online")


for user in "ada", "bo", "ada":
    heartbeat(user)
print("online:", *sorted(client.smembers(ONLINE)))

client.execute_command("SPEXPIRE", ONLINE, 1, "MEMBERS", 1, "bo")  # As if a minute had passed.
time.sleep(0.01)
print("a minute later:", *sorted(client.smembers(ONLINE)))

client.delete(ONLINE)
