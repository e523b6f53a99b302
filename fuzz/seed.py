"""Gives each fuzz target its first inputs, which it takes from the tests and the docs."""

import re
import shlex
from collections.abc import Iterator
from hashlib import sha1
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LITERAL = rb'"((?:[^"\\\n]|\\.)+)"'


def files(pattern: str) -> list[bytes]:
    return [path.read_bytes() for path in sorted(ROOT.glob(pattern))]


def found(expression: bytes, pattern: str) -> list[bytes]:
    return [match for text in files(pattern) for match in re.findall(expression, text)]


def request(line: bytes) -> bytes:
    words = [b"$%d\r\n%s\r\n" % (len(word), word) for word in line.split()]
    return b"*%d\r\n" % len(words) + b"".join(words)


def logs() -> Iterator[bytes]:
    """The first commands of each test."""
    for text in files("tests/server/*.rs"):
        for test in text.split(b"#[test]"):
            lines = [it for it in re.findall(LITERAL, test) if re.match(rb"[A-Z.]{3,} \w", it)]
            yield b"".join(map(request, lines[:16]))


def settings() -> Iterator[bytes]:
    for row in found(rb"\n\| `[a-z].*", "docs/configuration.md"):
        name, *values = re.findall(rb"`([^`]*)`", row)
        yield from (b"%s %s\n" % (name, value) for value in values or [b"1"])


def sentinel_lines() -> Iterator[bytes]:
    yield from (b"c" + it for it in found(rb'"SENTINEL ([^"]+)"', "tests/server/sentinel/*.rs"))
    yield from (b"f" + it for it in found(rb"sentinel (.*)", "tests/**/sentinel.conf"))
    yield b"h127.0.0.1,5,%s,1,m,127.0.0.1,2,1" % (b"b" * 40)
    primary = b"role:master;slave0:ip=127.0.0.1,port=7;master_repl_offset:1;uptime_in_seconds:1"
    replica = b"role:slave;master_host:127.0.0.1;master_port:1;master_link_status:up"
    for info in primary, replica:
        yield b"".join(b"%d%s\n" % (link, info) * 4 for link in range(5)) + b"t" * 15 + b"\n"
    yield b"p+PONG;\nq*3;:1;$1;*;:0;\ntttttttttttt\ncfailover m\nr-LOADING;"


def cluster_lines() -> Iterator[bytes]:
    profile = (
        '{"ip":"","hostname":"","name":"","port":1,"tls_port":0,"bus_port":2,"is_strong":true,'
        '"node_timeout":{"secs":1,"nanos":0},"declines_promotion":false}'
    )
    member = (
        f'{{"seat":3,"shard":"D","boot":1,"profile":{profile},"health":"Up","has_arrived":true,'
        '"failed_at":0,"releasing":[],"released_at":0}'
    )
    shard = (
        '{"primary":"D","is_appointed":true,"slots":[[5,99]],"epoch":0,"term":0,"version":0,'
        '"is_strong":false,"in_sync":[]}'
    )
    changes = [
        '{"AddSlots":{"node":"A","slots":[[0,9]]}}',
        '{"Replicate":{"node":"B","primary":"A"}}',
        f'{{"Announce":{{"node":"A","seat":0,"boot":2,"profile":{profile}}}}}',
        '{"SetInSync":{"primary":"A","version":1,"replicas":{"B":1}}}',
        '{"AskTransfer":{"to":"B","is_forced":false}}',
        '{"CancelTransfer":{"primary":"A","version":2}}',
        '{"Fail":{"node":"A"}}\n{"Fence":{"node":"A","failed_at":4}}',
        '{"Appoint":{"node":"B","boot":1,"version":1,"is_level":true}}',
        '{"MoveSlot":{"node":"C","slot":1}}\n{"Release":{"node":"A","index":9}}',
        '{"SetEpoch":{"node":"C","epoch":1}}\n{"BumpEpoch":{"node":"A"}}',
        '{"DropSlots":[[1,2]]}\n{"Forget":{"node":"C"}}',
        '{"Absorb":{"group":"D","generation":0,"weight":1,"epoch":0,"absorbed":[],"forgotten":[],'
        f'"members":{{"D":{member}}},"shards":{{"D":{shard}}}}}}}',
        '{"Dissolve":{"group":"D","weight":9,"contacts":[[3,{"host":"h","port":1}]]}}',
    ]
    yield from ("\n".join([*changes[:2], change]).encode() for change in changes)
    yield "\n".join(changes).encode()
    yield b'{"To":{"seat":0,"group":"A","request":{"Propose":{"Fail":{"node":"A"}}}}}'
    log_id = b'{"leader_id":{"term":1,"node_id":0},"index":2}'
    yield b'j{"Append":[{"log_id":%s,"payload":"Blank"}]}\n{"Commit":null}' % log_id
    yield b'j{"Purge":%s}\n{"TruncateAfter":%s}' % (log_id, log_id)
    yield b"p\0\0\0\7\1\0\0\0\1ab"
    contact = b'{"seat":1,"boot":1,"address":{"host":"h","port":1}}'
    proof = b'{"proofs":[[1]],"greeting":{"contact":%s,"publishes":true}}' % contact
    yield b"hRUSSET01" + bytes(16) + len(proof).to_bytes(4) + proof


def payloads(pattern: str) -> list[bytes]:
    """Without their footers."""
    return [payload[:-10] for payload in files(f"tests/server/formats/payloads/{pattern}.dump")]


def documents() -> Iterator[bytes]:
    yield from payloads("json-*")
    start = b"\x07\x81\x45\xe2\x52\x38\xdf\x91\x2c"
    yield start + b"\0\2\x20\2\1\2\x40\x80\5\1a\2\x40\x40\2\2\2\x08\2\7\2\x10\5\0011\0"
    yield start + b"\2\5\2[]\2\1\5\1a\5\1b\0"
    yield b"\x14\0\0\0\4v\0\x0c\0\0\0\x100\0\7\0\0\0\0\0"
    yield b"\xa1aa\x82\xd8\x54\x42\0\x3e\xd8\x48\x41\1"


def series_with_rules() -> Iterator[bytes]:
    """In the bare fields of the target, with a rule for each aggregator."""
    states = {1: 2, 2: 2, 8: 2, 4: 3, 6: 2, 9: 3, 10: 3, 11: 3, 12: 3, 13: 10}
    for aggregator in range(1, 16):
        rule = [0, 10, 3, aggregator, 3, 1, *[1] * states.get(aggregator, 1)]
        chunk = [8, 1, 0, 0, 5, 5, 0, 0, 0, 0, 8, *[0] * 8]
        yield bytes([9, 0, 0, 48, 2, 0, 0, 0, 0, 0, 0, 0, 0, 1, *rule, 1, *chunk])


def search_words(command: bytes) -> Iterator[bytes]:
    """What follows the index in the tests' commands, a word to a line."""
    for line in found(rb"\n *%s \w+ (.*?)(?: ->.*)?(?=\n)" % command, "tests/server/search/*.rs"):
        yield "\n".join(shlex.split(line.decode())).encode()


def stored_indexes() -> Iterator[bytes]:
    yield from (b"s" + words for words in search_words(b"FT.CREATE"))
    yield from files("tests/server/formats/search-*/**/*.rdb")
    start = b"REDIS0009\xf7\x81\x7e\xdf\xe2\x9d\xd7\xb1\xd0\x1a\2\1\2\1\5\2i\0\2\x13\2\1"
    rule = b"\5\5HASH\0\2\1\5\1\0" + b"\2\0" * 4 + b"\4" + bytes(8) + b"\2\0" * 4 + b"\0\xff"
    yield start + b"\5\2n\0\2\0\2\2\2\0\2\0" + rule + bytes(8)


def vector_sets() -> Iterator[bytes]:
    yield from (payload[:-10] for payload in files("tests/server/formats/vectors-rdb/*.dump"))
    for expression in found(rb"FILTER '([^']*)'", "tests/server/vector_sets.rs"):
        yield expression + b'\n{"year":1999,"genre":"drama","tags":["a",1],"seen":true}'


def main() -> None:
    literals = found(LITERAL, "crates/lua/tests/sandbox/*.rs")
    arguments = [rb'{"a":[1e3,null,"\u00e9"]}', b"\x82\xa1a\x92\x01\xc3\x01\xcb", b">!4i2c0s\n12"]
    seeds = {
        "aof": [*logs(), *files("tests/**/*.aof"), *files("tests/**/*.manifest")],
        "cluster": list(cluster_lines()),
        "config": [*settings(), *files("examples/*/russet.conf")],
        "json_path": found(rb" '?([$.][^\s']*)", "tests/server/json/cases/*.txt"),
        "json_payload": list(documents()),
        "lua": [b"x" + it for it in literals]
        + [b"%d%s\n1" % (script, it) for script in range(8) for it in arguments],
        "rdb": files("tests/server/formats/**/*.rdb"),
        "resp": [b"\0" + request(b"SET key value") + b"GET 'a' \"\\x41\"\r\n"],
        "search_aggregate": [*search_words(b"FT.AGGREGATE"), *search_words(b"FT.HYBRID")],
        "search_query": [
            *search_words(b"FT.SEARCH"),
            *(it + b"\nDIALECT\n2" for it in found(LITERAL, "tests/server/search/queries.rs")),
        ],
        "search_stored": list(stored_indexes()),
        "sentinel": list(sentinel_lines()),
        "sketches": [*payloads("sketch-*"), *files("tests/server/formats/payloads/*.header")],
        "timeseries": [*payloads("series-*"), *series_with_rules()],
        "vector_set": list(vector_sets()),
    }
    for target, inputs in seeds.items():
        folder = ROOT / "fuzz/corpus" / target
        folder.mkdir(parents=True, exist_ok=True)
        for data in inputs:
            (folder / sha1(data).hexdigest()).write_bytes(data)


if __name__ == "__main__":
    main()
