"""Real collectors and real applications, each in a process of its own."""

import functools
import os
import re
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import spangate

ROOT = Path(__file__).parents[2]
SPANGATE = [sys.executable, "-m", "spangate_cli"]
TOKENS = {role: f"{role}-token-for-the-tests" for role in ("ingest", "read", "label", "admin")}
FAR_FROM_UTC = "Asia/Kathmandu"
"""A zone for servers to run in, so that any use of their local time shows."""


class Process:
    def __enter__(self):
        return self

    def __exit__(self, *details):
        self.process.terminate()
        self.process.wait(60)
        self.process.stdout.close()


class Bridge(Process):
    def __init__(self, folder, port=0):
        command = [sys.executable, "-m", "tests.support.bridge", str(folder), str(port)]
        environment = {**os.environ, "TZ": FAR_FROM_UTC}
        self.process = subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, env=environment)
        self.port = int(self.process.stdout.readline())
        self.url = f"http://127.0.0.1:{self.port}"


class Server(Process):
    def __init__(self, data, *arguments, command="serve", port=0, launcher=(), **environment):
        """`data` is a folder, or a ClickHouse server's URL."""
        store = ["--clickhouse" if str(data).startswith("http") else "--data", str(data)]
        grpc = ["--grpc-port", "0"] if command == "serve" else []
        self.process = subprocess.Popen(
            [*launcher, *SPANGATE, command, *store, "--port", str(port), *grpc, *map(str, arguments)],
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, **environment},
        )
        self.output = ""
        for line in self.process.stdout:
            self.output += line
            if address := re.search(r"http://\S+", line):
                self.url = address[0]
                self.grpc = line.rpartition("gRPC at ")[2].strip(")\n")
                return
        raise AssertionError(f"the collector exited with {self.process.wait()}: {self.output}")

    @functools.cached_property
    def client(self):
        return spangate.Client(self.url)


def spangate_command(*arguments, **environment):
    command = [*SPANGATE, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, env={**os.environ, **environment})
    assert "Traceback" not in result.stderr, result.stderr
    return result


def run_program(folder, source, *arguments, check=True, **environment):
    script = folder / "program.py"
    script.write_text(textwrap.dedent(source))
    result = subprocess.run(
        [sys.executable, str(script), *arguments],
        env={**os.environ, "PYTHONPATH": str(ROOT), **environment},
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert not (check and result.returncode), result.stderr
    assert "internal error" not in result.stderr, result.stderr
    return result


def eventually(condition, seconds=30):
    deadline, pause = time.monotonic() + seconds, 0.02
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(pause := min(pause * 1.4, 0.2))
    return result
