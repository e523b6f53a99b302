"""A Celery worker in its own processes, with the server as its broker and its result store."""

import os
import subprocess
import sys

import pytest
from celery import chain, chord

from programs import HERE
from python.shop_tasks import make_app
from servers import PATIENCE, Servers, wait_until


@pytest.fixture(scope="module")
def app(request, tmp_path_factory):
    with Servers(request.config.getoption("server"), tmp_path_factory.mktemp("celery")) as servers:
        url = servers.start().url
        command = [sys.executable, HERE / "python/shop_tasks.py"]
        with subprocess.Popen(command, env=os.environ | {"REDIS_URL": url}) as worker:
            try:
                with make_app(url) as app:
                    yield app
            finally:
                worker.terminate()


def test_every_task_gives_its_result(app):
    results = [app.send_task("add", [n, n], priority=n % 10) for n in range(50)]
    assert [it.get(PATIENCE) for it in results] == [2 * n for n in range(50)]
    assert app.send_task("add", ["订单", "超时"]).get(PATIENCE) == "订单超时"


def test_a_failure_reaches_the_caller(app):
    result = app.send_task("refuse", ["out of stock"])
    with pytest.raises(ValueError, match="out of stock"):
        result.get(PATIENCE)
    assert result.state == "FAILURE"


def test_a_task_is_retried_after_a_countdown(app):
    assert app.send_task("succeed_at", [2]).get(PATIENCE) == 2


def test_chains_and_chords(app):
    add, total = app.tasks["add"], app.tasks["total"]
    assert chain(add.s(1, 2), add.s(3), add.s(4))().get(PATIENCE) == 10
    assert chord([add.s(n, n) for n in range(10)])(total.s()).get(PATIENCE) == 90


def test_the_worker_answers_broadcasts(app):
    replies = wait_until(lambda: app.control.ping(timeout=2, limit=1))
    assert replies == [{"worker@shop": {"ok": "pong"}}]
