"""uvicorn, alone or under gunicorn. It ends by raising SIGTERM again, so no exit handler runs."""

from typing import Any

from spangate._delivery import active
from spangate._frameworks.patching import Function, hook


def _shutdown(original: Function) -> Function:
    async def shutdown(*args: Any, **kwargs: Any) -> Any:
        try:
            return await original(*args, **kwargs)
        finally:
            active.close()

    return shutdown


def install() -> None:
    hook("uvicorn", "uvicorn.server", {"Server.shutdown": _shutdown})
