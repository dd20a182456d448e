"""The environments that make sets up for these tests, and servers that run in them."""

import os
import re
import socket
import subprocess
from contextlib import contextmanager

import httpx2

from tests.support.processes import ROOT, eventually

TROUBLE = re.compile("left loopback|Traceback|spangate: (?!the collector was slow)")
EXAMPLES = ROOT / "examples/frameworks"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def program(environment, name):
    return str(ROOT / ".venv" / environment / "bin" / name)


def on_loopback(**variables):
    path = os.pathsep.join(map(str, (ROOT / "tests/live/guard", EXAMPLES)))
    return {**os.environ, "PYTHONPATH": path, **variables}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(command, ready_url, log, **variables):
    """Ends the server with SIGTERM, as a deploy does."""

    def is_ready():
        assert process.poll() is None, log.read_text()
        try:
            return httpx2.get(ready_url, trust_env=False, timeout=30).is_success
        except httpx2.TransportError:
            return False

    with log.open("w") as output:
        process = subprocess.Popen(command, env=on_loopback(**variables), stdout=output, stderr=output)
    try:
        eventually(is_ready, 300)
        yield process
    finally:
        process.terminate()
        process.wait(60)
    assert not TROUBLE.search(log.read_text()), log.read_text()
