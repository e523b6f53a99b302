"""Each JUnit class in java/src gets a server of its own. All run in one JVM."""

import pytest

from programs import HERE

CLASSES = sorted(path.stem for path in HERE.glob("java/src/interop/*Test.java"))


@pytest.mark.parametrize("name", CLASSES)
def test_class(name, jvm, server, require):
    if name == "JedisJsonTest":
        require("JSON.SET")
    if name == "JedisModulesTest":
        require("TS.ADD")
    if name == "JedisSearchTest":
        require("FT.SEARCH")
    outcome = jvm.ask("test", name, server.address)
    assert not outcome["failures"], "\n".join(outcome["failures"])
    assert outcome["passed"] == outcome["found"] > 0
