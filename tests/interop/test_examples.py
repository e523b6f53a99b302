"""Every program in examples/ prints what it should, also a second time, and leaves no key."""

import os
import re
import subprocess
import sys
from inspect import cleandoc

import pytest

from cluster import Cluster
from programs import HERE
from servers import PATIENCE, free_port

EXAMPLES = HERE.parent.parent / "examples"
NEEDS = {
    "json_documents": "JSON.SET",
    "online_users": "SADDEX",
    "order_timeout_xnotify": "XNOTIFY",
    "product_search": "FT.SEARCH",
    "scheduled_jobs": "XNOTIFY",
    "semantic_cache": "FT.HYBRID",
}
OUTPUT = {
    "autocomplete": """
        北: 北京烤鸭 北海道 北京大学
        北京: 北京烤鸭 北京大学 北京天气
        iph: iPhone手机
        北京: 北京天气 北京烤鸭 北京大学
    """,
    "cache": """
        miss, 10 minutes left
        hit, 10 minutes left
        fields: login-code user
        fields once the code has expired: user
    """,
    "json_documents": """
        counts: [3, 1]
        dearer than 10: ['teapot']
        city: ['北京']
    """,
    "leaderboard": """
        top three
          1. bo 500
          2. cy 480
          3. ada 310
        around di
          4. fay 200
          5. di 120
          6. eli 90
    """,
    "lock": "50 buyers, 20 sold, 0 left",
    "online_users": """
        ada has come online
        bo has come online
        online: ada bo
        a minute later: ada
    """,
    "order_timeout_pubsub": """
        order 1 is paid
        order 2 is cancelled
    """,
    "order_timeout_xnotify": """
        order 1 is paid
        two orders have expired while nobody listened
        the payment for order 3 is too late, and is refunded
        instance-a cancels example:order:2 and restocks the teapot
        instance-b cancels example:order:3 and restocks the cup
    """,
    "product_search": """
        耳机: 运动[耳机] for runs, 无线[耳机] wireless headphones
        run: 运动耳机 for [runs], [Running] shoes 跑步鞋
        wireless 耳机: 无线[耳机] [wireless] headphones
        耳机: 无线[耳机] wireless headphones
        audio 2, office 1, sport 1
        无… 无线鼠标 wireless mouse, 无线耳机 wireless headphones
        runing… Running shoes 跑步鞋
    """,
    "scheduled_jobs": """
        send-receipt fails, and runs again in 20 ms
        send-receipt is done at attempt 2
        call-webhook fails, and runs again in 20 ms
        call-webhook fails, and runs again in 40 ms
        call-webhook fails for the last time
        dead letters: call-webhook
    """,
    "semantic_cache": """
        miss: How do I reset my password?
        hit: how can I reset my password -> answer 1
        miss: Where is my parcel?
        miss: How do I reset my password?
        hit: where is my parcel now? -> answer 2
        miss: Where is my parcel?
    """,
    "tag_search": """
        tea and china: keemun longjing
        black or japan: keemun sencha
        china but not tea: teapot
        green, cheapest first: sencha longjing
    """,
}


def check_output(name, server):
    output = subprocess.check_output(
        [sys.executable, EXAMPLES / f"{name}.py"],
        env=os.environ | {"REDIS_URL": server.url, "PYTHONUTF8": "1"},
        encoding="utf-8",
        timeout=PATIENCE,
    )
    assert output.strip() == cleandoc(OUTPUT[name]).strip()


@pytest.mark.parametrize("name", sorted(path.stem for path in EXAMPLES.glob("*.py")))
def test_example(name, server, require):
    if name in NEEDS:
        require(NEEDS[name])
    for _ in range(2):
        check_output(name, server)
        assert server.client.dbsize() == 0


def test_the_order_times_out_on_a_cluster(servers, require):
    require("XNOTIFY")
    for node in Cluster(servers).nodes[2:4]:
        check_output("order_timeout_xnotify", node)


def test_the_order_times_out_over_tls_as_the_docs_show(servers, tmp_path):
    page = (EXAMPLES.parent / "docs/tls.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    subprocess.run(["bash", "-ec", blocks[0]], cwd=tmp_path, check=True, timeout=PATIENCE)
    files = re.findall(r"--(tls-\S+-file) (\S+)", blocks[1])
    port = free_port()
    servers.start(f"tls-port {port}", *(f"{name} {tmp_path / path}" for name, path in files))

    script = next(block for block in blocks if "REDIS_URL" in block).replace("6379", str(port))
    script = script.replace("python examples", f"{sys.executable} {EXAMPLES}")
    output = subprocess.check_output(
        ["bash", "-ec", script], cwd=tmp_path, encoding="utf-8", timeout=PATIENCE
    )
    assert output.strip() == cleandoc(OUTPUT["order_timeout_pubsub"]).strip()
