"""Server processes on loopback, and just enough of a client."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Self

PEERS = {"redis": "8.8.0", "valkey": "9.1.0"}

ports_given: set[int] = set()


class ReplyError(Exception):
    pass


def peer(name: str) -> str:
    """The program in REDIS_BIN or VALKEY_BIN, or else one from conda-forge."""
    program, version = f"{name}-server", PEERS[name]
    if folder := os.environ.get(f"{name.upper()}_BIN"):
        return f"{folder}/{program}"
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    prefix = cache / "russet-tools" / f"{program}-{version}"
    if not (prefix / "bin" / program).exists():
        if not shutil.which("micromamba"):
            raise SystemExit(f"Set {name.upper()}_BIN to the folder of {program} {version}.")
        create = ["micromamba", "create", "-y", "-q", "-c", "conda-forge", "-p", str(prefix)]
        subprocess.run([*create, f"{program}={version}"], check=True)
    return str(prefix / "bin" / program)


def free_port() -> int:
    """Never the same one twice, as the first may not have been bound yet."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port: int = probe.getsockname()[1]
        if port not in ports_given:
            ports_given.add(port)
            return port


def wait_until(condition: Callable[[], object], seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting after {seconds} s")
        time.sleep(0.01)


def encode(command: Sequence[object]) -> bytes:
    words = [word if isinstance(word, bytes) else str(word).encode() for word in command]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(it), it) for it in words)


class Client:
    """One connection. Call it with a command's words to get the reply."""

    def __init__(self, port: int, timeout: float = 60) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port), timeout)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.reader = self.socket.makefile("rb")

    def __call__(self, *words: object) -> Any:
        return self.pipeline([words])[0]

    def pipeline(self, commands: Iterable[Sequence[object]]) -> list[Any]:
        requests = [encode(command) for command in commands]
        self.socket.sendall(b"".join(requests))
        return [self.read() for _ in requests]

    def info(self, section: str) -> dict[str, str]:
        return dict(it.split(":", 1) for it in self("INFO", section).splitlines() if ":" in it)

    def read(self) -> Any:
        line = self.reader.readline().decode(errors="replace")
        match line[:1], line[1:-2]:
            case "", _:
                raise ConnectionError("the server closed the connection")
            case "-", error:
                raise ReplyError(error)
            case ":", number:
                return int(number)
            case "$" | "*", "-1":
                return None
            case "$", size:
                return self.reader.read(int(size) + 2)[:-2].decode(errors="replace")
            case "*", count:
                return [self.read() for _ in range(int(count))]
        return line[1:-2]


class Server:
    """A process with a scratch folder and no save points, for a `with` block."""

    def __init__(self, program: str, *flags: object, cpus: str = "") -> None:
        self.port = free_port()
        self.dir = Path(tempfile.mkdtemp(prefix="russet-bench-"))
        place = ["--bind", "127.0.0.1", "--port", self.port, "--dir", self.dir]
        pinned = ["taskset", "-c", cpus] if cpus else []
        self.command = [str(word) for word in (*pinned, program, *place, "--save", "", *flags)]

    def start(self, *flags: str) -> None:
        with open(self.dir / "log", "ab") as log:
            self.process = subprocess.Popen([*self.command, *flags], stdout=log, stderr=log)
        wait_until(self.answers)

    def answers(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(f"the server has ended: {(self.dir / 'log').read_text()[-400:]}")
        try:
            return bool(self.client()("PING"))
        except (ConnectionError, ReplyError):
            return False

    def client(self, timeout: float = 60) -> Client:
        return Client(self.port, timeout)

    def cpu_seconds(self) -> float:
        """By the process's CPU-time clock, whose id Linux derives from the pid."""
        return time.clock_gettime(~self.process.pid << 3 | 2)

    def resident(self) -> int:
        """Bytes charged to it and its children, with shared pages counted once."""
        pid, total = self.process.pid, 0
        for process in [pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]:
            try:
                lines = Path(f"/proc/{process}/smaps_rollup").read_text().splitlines()
            except OSError:  # The child has just ended.
                continue
            total += sum(int(it.split()[1]) * 1024 for it in lines if it.startswith("Pss:"))
        return total

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        shutil.rmtree(self.dir, ignore_errors=True)
