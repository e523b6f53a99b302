"""A leaderboard of best scores: the top, and one player's rank and neighbours."""

import os
from typing import Any

import redis

client = redis.from_url(os.getenv("REDIS_URL", "redis://localhost:6379"), decode_responses=True)
BOARD = "example:leaderboard"


def submit(player: str, score: int) -> None:
    client.zadd(BOARD, {player: score}, gt=True)  # A worse score changes nothing.


def show(first: int, last: int) -> None:
    rows: Any = client.zrange(BOARD, first, last, desc=True, withscores=True)
    for rank, (player, score) in enumerate(rows, first + 1):
        print(f"  {rank}. {player} {score:.0f}")


for player, score in {"ada": 310, "bo": 250, "cy": 480, "di": 120, "eli": 90, "fay": 200}.items():
    submit(player, score)
submit("bo", 500)
submit("cy", 10)

print("top three")
show(0, 2)

print("around di")
rank = client.zrevrank(BOARD, "di")
assert isinstance(rank, int)
show(max(rank - 1, 0), rank + 1)

client.delete(BOARD)
