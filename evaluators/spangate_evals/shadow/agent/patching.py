"""Wrapping a function or a method, even one of a type that is written in C."""

import ctypes
import gc
from collections.abc import Callable
from typing import Any

import wrapt

Wrapper = Callable[[Callable[..., Any], Any, Any, Any], Any]
"""Takes the function, its instance, and the call's arguments and keywords."""

_type_modified = ctypes.pythonapi.PyType_Modified


def patch(owner: Any, name: str, wrapper: Wrapper) -> None:
    try:
        wrapt.wrap_function_wrapper(owner, name, wrapper)
    except TypeError:
        original = getattr(owner, name)

        def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
            return wrapper(original.__get__(self, type(self)), self, args, kwargs)

        # Such a type refuses assignment, and a subclass would miss the objects that its library makes itself.
        (attributes,) = gc.get_referents(vars(owner))
        attributes[name] = method
        _type_modified(ctypes.py_object(owner))
