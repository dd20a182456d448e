"""Real collectors and real applications, each in a process of its own."""

import os
import re
import subprocess
import sys
import textwrap
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
SPANGATE = [sys.executable, "-m", "spangate_cli"]


class Server:
    def __init__(self, data, *arguments, command="serve", port=0, **environment):
        self.process = subprocess.Popen(
            [*SPANGATE, command, "--data", str(data), "--port", str(port), *arguments],
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, **environment},
        )
        self.output = ""
        for line in self.process.stdout:
            self.output += line
            if address := re.search(r"http://\S+", line):
                self.url = address[0]
                return
        raise AssertionError(f"the collector exited with {self.process.wait()}: {self.output}")

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self.process.terminate()
        self.process.wait(30)
        self.process.stdout.close()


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
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result
