"""Suites and their gates as pytest tests. pytest loads this at every start, so it imports the rest only when asked."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from spangate_evals import Comparison, Results, Suite

_SUITE_FILE = re.compile(r"test_.*\.suite\.ya?ml")


class Suites:
    """What the `spangate_suites` fixture gives. A relative path is found from the test's own folder."""

    def __init__(self, node: pytest.Item) -> None:
        self._node = node

    def run(self, suite: "Suite | str | Path", **selection: Any) -> "Results":
        """Run a suite. The test fails only on a safety violation, or if the run does not finish."""
        __tracebackhide__ = True
        from spangate_evals.reports.document import as_text
        from spangate_evals.reports.run import run_report
        from spangate_evals.runner.run import run_suite

        results: Results = self._call(run_suite, suite, selection)
        if results.unfinished or any(trial.violations for trial in results.trials):
            pytest.fail(as_text(run_report(results)), pytrace=False)
        return results

    def gate(
        self,
        suite: "Suite | str | Path",
        baseline: str | Path | None = None,
        *,
        anchor: str | Path | None = None,
        **selection: Any,
    ) -> "Comparison":
        """Run a suite's gate. The test fails, with the report, on any verdict but `pass`."""
        __tracebackhide__ = True
        from spangate_evals.gate.gating import run_gate
        from spangate_evals.reports.document import as_text
        from spangate_evals.reports.gate import gate_report

        sides = {"baseline": baseline and self._found(baseline), "anchor": anchor and self._found(anchor)}
        comparison: Comparison = self._call(run_gate, suite, selection, **sides)
        self._node.user_properties.append(("spangate_verdict", comparison.verdict))
        if comparison.verdict != "pass":
            pytest.fail(as_text(gate_report(comparison)), pytrace=False)
        return comparison

    def _found(self, given: str | Path) -> str | Path:
        return path if (path := self._node.path.parent / given).exists() else given

    def _call(self, function: Callable[..., Any], suite: "Suite | str | Path", lists: Any, **more: Any) -> Any:
        __tracebackhide__ = True
        from spangate_evals import EvalError, Selection, Suite, load_suite
        from spangate_evals.runner.folder import new_folder

        option = self._node.config.getoption
        lists = {"tags": option("spangate_tag"), "levels": option("spangate_level"), **lists}
        selection = Selection(**{key: (one,) if isinstance(one, str) else tuple(one) for key, one in lists.items()})
        try:
            loaded = suite if isinstance(suite, Suite) else load_suite(self._found(suite))
            folder = new_folder(Path(option("spangate_out") or self._node.config.rootpath / ".spangate"))
            return function(loaded, folder, selection=selection, **more)
        except EvalError as error:
            message = str(error)
        pytest.fail(message, pytrace=False)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("spangate")
    group.addoption("--spangate-out", metavar="DIR", help="Where each run gets a folder (default: .spangate).")
    group.addoption("--spangate-tag", action="append", default=[], help="Run only the cases that have this tag.")
    group.addoption("--spangate-level", action="append", default=[], help="Run only the cases of this level.")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "spangate: runs a suite, which may call models and spend money")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        if isinstance(item, _SuiteItem) or "spangate_suites" in getattr(item, "fixturenames", ()):
            item.add_marker("spangate")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    return _SuiteFile.from_parent(parent, path=file_path) if _SUITE_FILE.fullmatch(file_path.name) else None


@pytest.fixture
def spangate_suites(request: pytest.FixtureRequest) -> Suites:
    """Runs suites and their gates."""
    return Suites(request.node)


class _SuiteFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        yield _SuiteItem.from_parent(self, name="gate")


class _SuiteItem(pytest.Item):
    def runtest(self) -> None:
        Suites(self).gate(self.path)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"the gate of {self.path.name}"
