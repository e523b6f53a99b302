"""Programs in other processes, which take a request on each line and answer it with a line of JSON.

    write TOPOLOGY TAG,... ADDRESS...   starts a writer for each of the program's clients
    report                              gives {client: {"acknowledged": count, "errors": [text]}}
    stop                                ends the writers

The Java program also runs its tests; see Main.java. Each program ends with its input.
"""

import json
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


class Program:
    def __init__(self, *command):
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8", cwd=HERE
        )

    def ask(self, *words):
        print(*words, file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        assert line, f"{self.process.args[0]} ended with {self.process.wait()}"
        return json.loads(line)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()


def java():
    classpath = "java/target/classes:" + (HERE / "java/target/classpath").read_text()
    quick_start = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
    logging = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
    return Program("java", *quick_start, logging, "-cp", classpath, "interop.Main")


def python():
    return Program(sys.executable, "python/writer.py")


def node():
    return Program("node", "node/writer.js")
