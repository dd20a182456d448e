import os
import subprocess

import pytest

from tests.live.environments import MODEL, free_port, program, serving


@pytest.fixture(scope="session")
def model_url(tmp_path_factory):
    """`transformers serve`, or the compatible server that `LIVE_MODEL_URL` names."""
    if url := os.environ.get("LIVE_MODEL_URL"):
        yield url
        return
    quiet = {"HF_HUB_DISABLE_UPDATE_CHECK": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    download = [program("model", "hf"), "download", MODEL, "--include", "*.json", "--include", "*.safetensors"]
    subprocess.run(download, env={**os.environ, **quiet}, check=True)
    url = f"http://127.0.0.1:{(port := free_port())}"
    options = ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    command = [program("model", "transformers"), "serve", MODEL, *options]
    log = tmp_path_factory.mktemp("model") / "log"
    with serving(command, f"{url}/health", log, HF_HUB_OFFLINE="1", OMP_NUM_THREADS="1", **quiet):
        yield f"{url}/v1"
