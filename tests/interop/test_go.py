import os
import subprocess

from programs import HERE


def test_go_redis(server):
    command = [HERE / "go/client.test", "-test.timeout=120s", "-test.v"]
    environment = os.environ | {"REDIS_URL": server.url}
    subprocess.run(command, env=environment, check=True)
