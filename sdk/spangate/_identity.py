"""The service's name and release, for applications that give neither."""

import os
import sys
from pathlib import Path

_RELEASE_VARIABLES = (
    "GIT_COMMIT",
    "GIT_SHA",
    "GITHUB_SHA",
    "CI_COMMIT_SHA",
    "HEROKU_SLUG_COMMIT",
    "RAILWAY_GIT_COMMIT_SHA",
    "RENDER_GIT_COMMIT",
    "VERCEL_GIT_COMMIT_SHA",
)
_COMMIT_LENGTH = 12


def default_service() -> str:
    """The script's name, or the working folder's where the script is a launcher such as gunicorn."""
    script = Path(sys.argv[0]) if sys.argv else Path()
    if script.name == "__main__.py" and "site-packages" not in script.parts:
        return script.absolute().parent.name
    if script.suffix == ".py" and "site-packages" not in script.parts:
        return script.stem
    return Path.cwd().name or "unknown_service"


def default_release() -> str | None:
    for name in _RELEASE_VARIABLES:
        if commit := os.environ.get(name):
            return commit[:_COMMIT_LENGTH]
    if revision := os.environ.get("K_REVISION"):
        return revision
    try:
        return _checked_out_commit(Path.cwd())[:_COMMIT_LENGTH] or None
    except (OSError, ValueError):
        return None


def _checked_out_commit(folder: Path) -> str:
    # Read from the files: images rarely hold git, and a child process could be reaped by the application's wait().
    git = next((path for parent in (folder, *folder.parents) if (path := parent / ".git").exists()), None)
    if git is None:
        return ""
    if git.is_file():
        git = git.parent / git.read_text().removeprefix("gitdir:").strip()
    head = (git / "HEAD").read_text().strip()
    if not head.startswith("ref: "):
        return head
    branch = head.removeprefix("ref: ")
    if (git / "commondir").exists():
        git /= (git / "commondir").read_text().strip()
    if (git / branch).exists():
        return (git / branch).read_text().strip()
    packed = (git / "packed-refs").read_text().splitlines()
    return next((line.split()[0] for line in packed if line.endswith(" " + branch)), "")
