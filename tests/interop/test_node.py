import os
import subprocess

import pytest

from programs import HERE


@pytest.mark.parametrize("client", ["ioredis", "bullmq"])
def test_client(client, server):
    command = ["node", "--test", "--test-timeout=120000", f"{client}.test.js"]
    environment = os.environ | {"REDIS_URL": server.url}
    subprocess.run(command, cwd=HERE / "node", env=environment, check=True)
