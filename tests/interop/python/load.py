"""For bench/clients.py: each line of input asks for so many Celery tasks, with their results."""

import os
import subprocess
import sys
from pathlib import Path

from shop_tasks import make_app

AT_ONCE = 50


def run_tasks(url, count):
    command = [sys.executable, Path(__file__).with_name("shop_tasks.py")]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=os.environ | {"REDIS_URL": url}, **quiet) as worker:
        try:
            with make_app(url) as app:
                for _ in range(count // AT_ONCE):
                    results = [app.send_task("add", [n, n]) for n in range(AT_ONCE)]
                    assert [it.get(60) for it in results] == [2 * n for n in range(AT_ONCE)]
        finally:
            worker.terminate()


if __name__ == "__main__":
    for line in sys.stdin:
        _, _, address, count = line.split()
        run_tasks(f"redis://{address}", int(count))
        print("{}", flush=True)
