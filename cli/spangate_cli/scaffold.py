"""The files that `spangate init` writes, which are those in `starter/`."""

import os
import shlex
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path

from spangate_cli.installation import origin_of, source
from spangate_cli.refusals import Refusal
from spangate_cli.terminal import dim, inert, wrapped

_SUITE = "evals/suite.yaml"
_REQUIREMENTS = "evals/requirements.txt"
_WORKFLOW = ".github/workflows/spangate-gate.yml"
_ANY_SOURCE = "spangate[evals] @ git+https://HOST/PATH@COMMIT"
_STEPS = [
    ("spangate run evals/suite.yaml --out evals/baseline", "Record a baseline. The example agent needs no key."),
    ("spangate gate evals/suite.yaml", "This passes. Make WINDOW_DAYS 60 in evals/example_agent.py, and it blocks."),
    ("git add evals spangate.yaml .github", "Once these are on your main branch, every pull request is gated."),
    ("spangate serve --config spangate.yaml", "Collect traces. Add `import spangate.auto` to your agent."),
]


@dataclass
class Starter:
    folder: Path
    written: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def has(self, name: str) -> bool:
        return os.path.lexists(self.folder / name)

    def add(self, name: str, content: bytes) -> None:
        path = self.folder / name
        if self.has(name):
            self.kept.append(name)
            return
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                file.write(content)
        except OSError as error:
            raise Refusal(f"cannot write {path}: {error.filename}: {error.strerror}") from None
        self.written.append(name)


def write_starter(folder: Path) -> Starter:
    starter = Starter(folder)
    # A suite that is there already has an agent of its own.
    agent = [] if starter.has(_SUITE) else ["evals/example_agent.py"]
    for name in (*agent, _SUITE, "spangate.yaml", _WORKFLOW):
        starter.add(name, _template(name))
    requirement = "" if starter.has(_REQUIREMENTS) else _requirement(starter)
    starter.add(_REQUIREMENTS, _template(_REQUIREMENTS) + f"{requirement}\n".encode())
    starter.add("evals/.gitignore", b"__pycache__/\n")
    starter.add(".spangate/.gitignore", b"# Runs and caches, which hold unredacted outputs.\n*\n")
    here = folder.resolve()
    if (root := next((one for one in (here, *here.parents) if (one / ".git").exists()), here)) != here:
        starter.notes.append(f"GitHub reads workflows only at the repository's root, which is {root}.")
    return starter


def next_steps(starter: Starter, folder: Path) -> str:
    lines = [
        *(f"wrote  {name}" for name in starter.written),
        *(dim(f"kept   {name}, which was there already") for name in starter.kept),
        *(f"\n{wrapped(note, 0)}" for note in starter.notes),
        "\nNext:" if folder == Path() else f"\nNext, after cd {inert(shlex.quote(str(folder)))}:",
        *(f"  {words}\n      {dim(wrapped(why, 6))}" for words, why in _STEPS),
        f"\nThen put your own agent and cases in {_SUITE}, delete evals/baseline, and record it again.",
    ]
    return "\n".join(lines)


def _template(name: str) -> bytes:
    return (resources.files("spangate_cli") / "starter" / Path(name).name).read_bytes()


def _requirement(starter: Starter) -> str:
    """One that installs this version of spangate on CI's machine, if there is any."""
    found = source()
    if found and found.path and found.path.suffix == ".whl" and found.path.is_file():
        starter.add(f"evals/{found.path.name}", found.path.read_bytes())
        return f"./evals/{found.path.name}[evals]"
    found = (found and found.path and origin_of(found.path)) or found
    if found is None or found.is_local:
        starter.notes.append(
            f"CI cannot reach the place that this spangate was installed from. In {_REQUIREMENTS}, name one that it "
            f"can: `{_ANY_SOURCE}`, or a wheel that you commit."
        )
    return found.requirement("evals") if found else _ANY_SOURCE
