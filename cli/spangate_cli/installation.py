"""Where this copy of spangate came from. It is on no package index, so its bare name would find a stranger's."""

import json
import re
import subprocess
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname


class Source(NamedTuple):
    url: str
    """As pip takes it, after `spangate @`."""

    @property
    def path(self) -> Path | None:
        """The folder or the wheel, if it is one."""
        return Path(url2pathname(urlsplit(self.url).path)) if self.url.startswith("file:") else None

    @property
    def is_local(self) -> bool:
        return self.url.removeprefix("git+").startswith("file:")

    def requirement(self, extra: str) -> str:
        return f"spangate[{extra}] @ {self.url}"


def source() -> Source | None:
    """From the record that every installer keeps of a direct URL (PEP 610)."""
    try:
        record = json.loads(metadata.distribution("spangate").read_text("direct_url.json") or "")
    except (metadata.PackageNotFoundError, ValueError):
        return None
    vcs, folder = record.get("vcs_info"), record.get("subdirectory")
    url = f"{vcs['vcs']}+{record['url']}@{vcs['commit_id']}" if vcs else record["url"]
    return Source(f"{url}#subdirectory={folder}" if folder else url)


def origin_of(clone: Path) -> Source | None:
    """The commit that a clone has checked out, at the server that it was cloned from. No password is kept."""
    with suppress(OSError, subprocess.CalledProcessError):
        url, commit = (
            subprocess.run(["git", f"--git-dir={clone / '.git'}", *words], capture_output=True, text=True, check=True)
            for words in (("remote", "get-url", "origin"), ("rev-parse", "HEAD"))
        )
        if found := re.fullmatch(r"(https?://)(?:[^/]*@)?(\S+)|git@([^:/\s]+):(\S+)", url.stdout.strip()):
            address = found[1] + found[2] if found[1] else f"https://{found[3]}/{found[4]}"
            return Source(f"git+{address}@{commit.stdout.strip()}")
    return None


def install_line(extra: str) -> str:
    found = source()
    if found and not found.path:
        return f'Run: pip install "{found.requirement(extra)}"'
    if found and found.path and found.path.is_file():
        return f'Run: pip install "{found.path}[{extra}]"'
    folder = found.path if found and found.path and found.path.is_dir() else "the spangate source folder"
    return f'In {folder}, run: pip install ".[{extra}]"'
