import pytest

import programs
from servers import Servers


def pytest_addoption(parser):
    parser.addoption("--server", required=True, help="the server program to test")


@pytest.fixture
def servers(request, tmp_path):
    with Servers(request.config.getoption("server"), tmp_path) as servers:
        yield servers


@pytest.fixture
def server(servers):
    return servers.start()


@pytest.fixture
def require(server):
    """Skips a test if another server lacks the command. Russet must have them all."""

    def require(command):
        if not server.is_russet() and server.call("COMMAND", "INFO", command) == [None]:
            pytest.skip(f"this server has no {command}")

    return require


@pytest.fixture(scope="session")
def jvm():
    with programs.java() as program:
        yield program
