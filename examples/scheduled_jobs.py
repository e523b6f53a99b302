"""Jobs that run at a set time, are retried with a back-off, and end in a dead-letter stream.

A job waits as a member of a sorted set, whose score counts its attempts. At its deadline XNOTIFY
moves it to a stream. The keys share a hash tag, so that one transaction can use them in a cluster.
"""

import os
from typing import Any

import redis

client = redis.from_url(os.getenv("REDIS_URL", "redis://localhost:6379"), decode_responses=True)
WAITING, DUE, DEAD = "example:{jobs}:waiting", "example:{jobs}:due", "example:{jobs}:dead"
GROUP, MOST_ATTEMPTS, FIRST_PAUSE_MS = "workers", 3, 20


def schedule(transaction: Any, job: str, attempt: int, milliseconds: int) -> None:
    transaction.zadd(WAITING, {job: attempt})
    transaction.execute_command("ZPEXPIRE", WAITING, milliseconds, "MEMBERS", 1, job)


def succeeds(job: str, attempt: int) -> bool:
    return job == "send-receipt" and attempt == 2


def work_once() -> bool:
    """Runs the next job that is due, and says whether it will run again."""
    reply: Any = client.xreadgroup(GROUP, "worker-1", {DUE: ">"}, count=1, block=0)
    entry_id, event = reply[0][1][0]
    job, attempt = event["member"], int(event["score"])
    # The outcome and the acknowledgement are one step, so a crash neither loses nor doubles a job.
    transaction = client.pipeline()
    is_done = succeeds(job, attempt)
    if is_done:
        print(f"{job} is done at attempt {attempt}")
    elif attempt < MOST_ATTEMPTS:
        pause = FIRST_PAUSE_MS * 2 ** (attempt - 1)
        print(f"{job} fails, and runs again in {pause} ms")
        schedule(transaction, job, attempt + 1, pause)
    else:
        print(f"{job} fails for the last time")
        transaction.xadd(DEAD, {"job": job})
    transaction.xackdel(DUE, GROUP, entry_id)
    transaction.execute()
    return not is_done and attempt < MOST_ATTEMPTS


def run(job: str) -> None:
    transaction = client.pipeline()
    schedule(transaction, job, 1, 50)
    transaction.execute()
    while work_once():
        pass


rule = ["MATCH", WAITING, "EVENTS", 1, "zexpired", "WITHVALUE"]
client.execute_command("XNOTIFY", "CREATE", DUE, *rule)
client.xgroup_create(DUE, GROUP, id="0", mkstream=True)

run("send-receipt")
run("call-webhook")
dead_letters: Any = client.xrange(DEAD)
print("dead letters:", *(fields["job"] for _, fields in dead_letters))

client.execute_command("XNOTIFY", "DELETE", DUE)
client.delete(DUE, DEAD)
