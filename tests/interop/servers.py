"""Server processes on free ports of the loopback interface. Their logs go to the test's output."""

import random
import socket
import subprocess
import time

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

HOST = "127.0.0.1"
BUS_OFFSET = 10_000
# Long enough for a crowded machine. No passing test waits for it.
PATIENCE = 90

# With their cluster bus ports, these lie below the range that outgoing connections take.
_ports = iter(random.sample(range(12_000, 22_000), 10_000))


def wait_until(condition, describe=None):
    """Gives the condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, describe() if describe else "waited in vain"
        time.sleep(0.05)
    return value


def _is_free(port):
    with socket.socket() as probe:
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
    return True


def free_port():
    """The port for its cluster bus is free too."""
    return next(p for p in _ports if _is_free(p) and _is_free(p + BUS_OFFSET))


class Server:
    def __init__(self, program, parent, settings, flags):
        self.port = free_port()
        self.address = f"{HOST}:{self.port}"
        self.url = f"redis://{self.address}"
        folder = parent / str(self.port)
        folder.mkdir()
        config = folder / "server.conf"
        config.write_text("\n".join([f"bind {HOST}", f"port {self.port}", *settings, ""]))
        self.process = subprocess.Popen([program, config, *flags], cwd=folder)
        self.client = redis.Redis(
            HOST,
            self.port,
            protocol=2,
            decode_responses=True,
            socket_timeout=PATIENCE,
            # A sentinel closes all clients of a server whose role it changes.
            retry=Retry(NoBackoff(), 3),
        )

    def answers(self):
        assert self.process.poll() is None, f"the server ended with {self.process.returncode}"
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False

    def call(self, *words):
        """The reply as it came, without redis-py's reshaping."""
        pool = self.client.connection_pool
        connection = pool.get_connection()
        try:
            connection.send_command(*words)
            return connection.read_response()
        finally:
            pool.release(connection)

    def is_russet(self):
        return "russet_version" in self.client.info("server")

    def is_primary(self):
        return self.client.info("replication")["role"] == "master"

    def is_linked(self):
        return self.client.info("replication").get("master_link_status") == "up"

    def catch_up_with(self, primary):
        offset = primary.client.info("replication")["master_repl_offset"]
        wait_until(self.is_linked)
        wait_until(lambda: self.client.info("replication")["slave_repl_offset"] >= offset)

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.client.close()


class Servers:
    """Starts servers, and ends them all when it is left."""

    def __init__(self, program, folder):
        self.program, self.folder, self.started = program, folder, []

    def _start(self, settings, flags):
        server = Server(self.program, self.folder, settings, flags)
        self.started.append(server)
        wait_until(server.answers)
        return server

    def start(self, *settings):
        return self._start(['save ""', "repl-diskless-sync-delay 0", *settings], [])

    def start_sentinel(self, *settings):
        return self._start(settings, ["--sentinel"])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        ended = [
            it.address
            for it in self.started
            if it.process.returncode is None and it.process.poll() is not None
        ]
        for server in self.started:
            server.kill()
        assert not ended, f"{ended} ended unasked"
