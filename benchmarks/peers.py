"""The tools that spangate is measured against, each in an environment of its own under `.venv/peers`."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
import venv
from pathlib import Path

import httpx2

from tests.support import otlp
from tests.support.processes import ROOT, eventually

MLFLOW = "mlflow==3.19.0"


def environment(name, *requirements):
    """Its Python. It is made the first time, and again when the requirements change."""
    folder = Path(sys.prefix) / "peers" / name
    python, done = folder / "bin" / "python", folder / "installed"
    if not done.exists() or done.read_text() != repr(requirements):
        print(f"Installing {name}", file=sys.stderr)
        venv.create(folder, clear=True, with_pip=True, symlinks=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "--disable-pip-version-check", *requirements], check=True)
        done.write_text(repr(requirements))
    return python


def pinned(*names):
    """These packages at the versions that spangate's own side runs with."""
    return [line for line in (ROOT / "constraints.txt").read_text().splitlines() if line.split("==")[0] in names]


class MLflow:
    """`mlflow server` on SQLite and loopback, at its defaults but for telemetry and price downloads."""

    def __init__(self, folder):
        python = environment("mlflow", MLFLOW)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.folder, self.url = Path(folder), f"http://127.0.0.1:{port}"
        quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": "", "DO_NOT_TRACK": "true"}
        started = time.perf_counter()
        self.process = subprocess.Popen(
            [python, "-m", "mlflow", "server", "--port", str(port), "--backend-store-uri", "sqlite:///mlflow.db"],
            cwd=folder,
            env={**os.environ, **quiet, "PATH": f"{python.parent}{os.pathsep}{os.environ['PATH']}"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        eventually(self._is_ready, 300)
        self.start_seconds = time.perf_counter() - started

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self.process.terminate()
        self.process.wait(60)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def post(self, body):
        headers = {**otlp.PROTOBUF, "x-mlflow-experiment-id": "0"}
        otlp.http.post(f"{self.url}/v1/traces", content=body, headers=headers).raise_for_status()

    def aggregate(self, metric, *kinds, view="SPANS", **options):
        query = {"experiment_ids": ["0"], "view_type": view, "metric_name": metric, **options}
        query["aggregations"] = [{"aggregation_type": kind} for kind in kinds]
        return otlp.http.post(f"{self.url}/api/3.0/mlflow/traces/metrics", json=query).raise_for_status().json()

    def spans(self):
        return int(self.aggregate("span_count", "COUNT")["data_points"][0]["values"]["COUNT"])

    def disk_bytes(self):
        return sum(path.stat().st_size for path in self.folder.rglob("*") if path.is_file())

    def _is_ready(self):
        assert self.process.poll() is None, "MLflow did not start"
        with contextlib.suppress(httpx2.TransportError):
            return otlp.http.get(f"{self.url}/health").is_success
