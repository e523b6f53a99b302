"""A cache whose entries live while they are used, and a hash whose fields expire one by one."""

import os
import time

import redis

client = redis.from_url(os.getenv("REDIS_URL", "redis://localhost:6379"), decode_responses=True)
IDLE_SECONDS = 600
PAGE, SESSION = "example:cache:page", "example:cache:session"


def read_page() -> None:
    # GETEX reads the value and starts its TTL anew, in one step.
    if client.getex(PAGE, ex=IDLE_SECONDS) is None:
        client.set(PAGE, "<h1>Tea</h1>", ex=IDLE_SECONDS)
        print("miss", end=", ")
    else:
        print("hit", end=", ")
    print(f"{round(client.ttl(PAGE) / 60)} minutes left")


read_page()
client.expire(PAGE, 60)  # As if nine minutes had passed.
read_page()

client.hset(SESSION, mapping={"user": "ada", "login-code": "493817"})
print("fields:", *sorted(client.hkeys(SESSION)))
client.hpexpire(SESSION, 100, "login-code")
time.sleep(0.2)
print("fields once the code has expired:", *client.hkeys(SESSION))

client.delete(PAGE, SESSION)
