"""Wrapping a framework's functions when it is imported."""

import functools
from collections.abc import Callable
from typing import Any

from wrapt import register_post_import_hook

from spangate._log import warn_once

Function = Callable[..., Any]


def hook(framework: str, module: str, wrappers: dict[str, Callable[[Function], Function]]) -> None:
    """Wrap each `Class.method` or function of a module, when that is imported."""
    register_post_import_hook(functools.partial(patch, framework, wrappers=wrappers), module)


def patch(framework: str, module: Any, wrappers: dict[str, Callable[[Function], Function]]) -> None:
    for path, wrap in wrappers.items():
        *parents, name = path.split(".")
        try:
            original = getattr(owner := functools.reduce(getattr, parents, module), name)
        except AttributeError:
            warn_once(f"this version of {framework} is not supported, so some of its spans will be missing")
        else:
            setattr(owner, name, functools.wraps(original)(wrap(original)))
