"""Which package may import which."""

import ast

import pytest

from tests.support.processes import ROOT

MAY_IMPORT = {
    "sdk/spangate": set(),
    "collector/spangate_collector": {"spangate"},
    "evaluators/spangate_evals": {"spangate"},
    "dashboards/spangate_dashboards": {"spangate", "spangate_evals"},
    "examples/spangate_example": {"spangate"},
    "cli/spangate_cli": {"spangate", "spangate_collector", "spangate_evals", "spangate_dashboards", "spangate_example"},
}


def imports_in(folder):
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_a_package_imports_only_the_public_modules_of_those_below_it(folder):
    own = folder.partition("/")[2]
    others = {name for name in imports_in(folder) if name.startswith("spangate") and name.partition(".")[0] != own}
    assert {name.partition(".")[0] for name in others} <= MAY_IMPORT[folder]
    assert not [name for name in others if "._" in name]


def test_every_package_has_a_rule():
    assert {str(path.parent.relative_to(ROOT)) for path in ROOT.glob("*/spangate*/__init__.py")} == MAY_IMPORT.keys()
