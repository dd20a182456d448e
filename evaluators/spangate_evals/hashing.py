"""Fingerprints. They are stored in baselines, so what goes into one must never change."""

import hashlib
from pathlib import Path

import orjson

from spangate.recording import plain

_DIGITS = 16


def fingerprint(value: object) -> str:
    return hashlib.sha256(orjson.dumps(plain(value), option=orjson.OPT_SORT_KEYS)).hexdigest()[:_DIGITS]


def file_fingerprint(path: Path) -> str:
    """The same for a checkout with either kind of line end."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20) + file.readline(1 << 20):
            digest.update(block.replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:_DIGITS]
