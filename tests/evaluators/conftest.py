import sys
import textwrap

import pytest

from spangate_evals import Case, Suite, run_suite
from tests.support.model_server import ModelServer


@pytest.fixture(autouse=True)
def own_modules(tmp_path, monkeypatch):
    """Suites import from their folder, and commands write in the working one."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    for name, module in sys.modules.copy().items():
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    return write


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture
def suite_of():
    """A suite in which the right answer to each question is the question."""

    def suite_of(variants, cases=1, **settings):
        variants = (
            variants if isinstance(variants, dict) and not variants.keys() & {"model", "agent"} else {"a": variants}
        )
        if isinstance(cases, int):
            cases = [Case(id=f"c{n}", input=f"q{n}", expect=f"q{n}") for n in range(cases)]
        return Suite(name="test", variants=variants, cases=cases, **{"trials": 1, "retry_wait_s": 0, **settings})

    return suite_of


@pytest.fixture
def run(tmp_path, suite_of):
    return lambda *given, out="run", **settings: run_suite(suite_of(*given, **settings), tmp_path / out)
