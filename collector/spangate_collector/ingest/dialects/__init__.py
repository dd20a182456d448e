"""Other instrumentations' names for things, translated into the standard ones.

To add a dialect, put a module here that defines `DIALECT`. It is found by itself.
"""

import functools
import importlib
import pkgutil

from spangate_collector.ingest.dialects import _genai
from spangate_collector.ingest.dialects._dialect import Attributes, Dialect

_MODULES = [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]
_DIALECTS: list[Dialect] = [importlib.import_module(f"{__name__}.{name}").DIALECT for name in _MODULES]


def translate(attributes: Attributes, scope: str) -> tuple[Attributes, frozenset[str]]:
    """A span's attributes with the standard ones added or corrected, and which of the sender's own hold content."""
    keys = tuple(attributes)
    # An instrumentation sets the same keys again and again. Only flattened conversations vary.
    dialects, content = _plan(keys, scope) if len(keys) < 64 else _plan.__wrapped__(keys, scope)
    if not dialects and (scope == "spangate" or _genai.is_tidy(attributes)):
        return attributes, content
    translated = dict(attributes)
    for dialect in dialects or [_genai.DIALECT]:
        dialect.apply(translated)
    return translated, content


@functools.lru_cache(maxsize=1024)
def _plan(keys: tuple[str, ...], scope: str) -> tuple[list[Dialect], frozenset[str]]:
    dialects = [dialect for dialect in _DIALECTS if dialect.is_spoken_by(keys, scope)]
    if dialects or _genai.DIALECT.is_spoken_by(keys, scope):
        dialects.append(_genai.DIALECT)
    content = {key for dialect in dialects for key in keys if key.startswith(dialect.content)}
    return dialects, frozenset(content | (_genai.CONTENT & set(keys)))
