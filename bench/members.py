"""The scoreboard's rows for members with deadlines, which only Russet has."""

import time
from collections.abc import Iterator
from functools import partial

from measure import Bench, Figure, longest_wait_ms
from servers import Server, wait_until

MEMBERS, HEARD = 1_000_000, 1000
MEMBER = "member:########"
ADD = {"S": f"SADD members {MEMBER}", "Z": f"ZADD members 1######## {MEMBER}"}
PROBE = {"S": ("SISMEMBER", "members", "absent"), "Z": ("ZRANGE", "members", 500, 500)}


def now_ms() -> int:
    return int(time.time() * 1000)


def give_deadline(bench: Bench, server: Server, kind: str, deadline: int) -> None:
    bench.fill(server, f"{kind}PEXPIREAT members {deadline} MEMBERS 1 {MEMBER}", MEMBERS)


def lateness_ms(server: Server, kind: str) -> float:
    """The 99th percentile, for members that expire a millisecond apart."""
    client, listener = server.client(), server.client()
    listener("SUBSCRIBE", f"__subkeyevent@0__:{kind.lower()}expired")
    names, score = [f"soon:{n}" for n in range(HEARD)], [0] * (kind == "Z")
    client.pipeline((f"{kind}ADD", "members", *score, name) for name in names)
    first, late = now_ms() + 500, list[float]()
    client.pipeline(
        (f"{kind}PEXPIREAT", "members", first + n, "MEMBERS", 1, name)
        for n, name in enumerate(names)
    )
    while len(late) < HEARD:
        members, heard = listener.read()[2].split("|")[1].split(","), time.time() * 1000
        late += [heard - first - int(member.split(":")[2]) for member in members]
    assert min(late) >= 0, "an event came before its deadline"
    return sorted(late)[HEARD * 99 // 100 - 1]


def figures(kind: str, bench: Bench) -> Iterator[Figure]:
    """A million members with deadlines, of which at last all but a few are due at once."""
    with bench.start("--notify-keyspace-events", "szT") as server:
        client, empty = server.client(), server.resident()
        bench.fill(server, ADD[kind], MEMBERS)
        give_deadline(bench, server, kind, now_ms() + 3_600_000)
        limit = 65 if kind == "S" else 124
        yield Figure("bytes", bench.bytes_each(server, empty, MEMBERS), limit=limit)
        yield Figure("p99, ms", min(lateness_ms(server, kind) for _ in range(3)), limit=5)

        client.pipeline(ADD[kind].replace("########", f"9{n:08}").split() for n in range(HEARD))
        waits = []
        for _ in range(3):
            bench.fill(server, ADD[kind], MEMBERS)
            give_deadline(bench, server, kind, now_ms() + 4000)
            is_swept = partial(has_expired, server, expired(server) + bench.scaled(MEMBERS))
            waits.append(longest_wait_ms(server, partial(wait_until, is_swept), PROBE[kind]))
        yield Figure("wait, ms", min(waits), limit=5)


def expired(server: Server) -> int:
    return int(server.client().info("stats")["expired_subkeys"])


def has_expired(server: Server, count: int) -> bool:
    return expired(server) >= count


def report(kind: str, name: str, benches: list[Bench]) -> bool:
    met = []
    for figure in figures(kind, benches[0]):
        met.append(figure.limit is not None and figure.cost <= figure.limit)
        label, verdict = f"{name}, {figure.label}", "" if met[-1] else "  missed"
        print(f"{label:44}{figure.cost:10.1f}{f'<={figure.limit}':>36}{verdict}", flush=True)
    return all(met)
