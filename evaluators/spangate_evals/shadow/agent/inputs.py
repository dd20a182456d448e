"""Calling the candidate with a recorded run's arguments."""

import copy
import functools
from collections.abc import Callable
from inspect import Parameter
from typing import Any

from spangate.interception import signature_of
from spangate.recording import is_opaque
from spangate_evals.shadow.agent.messages import Job, Unusable
from spangate_evals.shadow.agent.restoring import Misfit, hints_of, restore

_REST = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def check_callable(found: Any, reference: str) -> None:
    """Raises `ValueError` for what no run could be given to."""
    if not callable(found) or isinstance(found, type):
        raise ValueError(f"{reference!r} is not a function")
    if next(iter(signature_of(found).parameters), None) == "self":
        module, _, path = reference.rpartition(":")
        example = f"{module}:instance.{path.rpartition('.')[2]}"
        raise ValueError(f"{reference!r} needs an instance: make one in the module, and name it as in {example}")


def call_of(function: Callable[..., Any], job: Job) -> Callable[[], Any]:
    """Raises `Unusable`."""
    parameters, hints = list(signature_of(function).parameters.values()), hints_of(function)
    given = _by_parameter(parameters, job)
    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    fixed = function.keywords if isinstance(function, functools.partial) else {}
    has_rest = any(one.kind is one.VAR_POSITIONAL and given.get(one.name) for one in parameters)
    for one in parameters:
        hint = hints.get(one.name, Any)
        if one.kind is one.VAR_POSITIONAL:
            args += [_restored(one, item, hint) for item in given.get(one.name, ())]
        elif one.kind is one.VAR_KEYWORD:
            kwargs |= {name: _restored(one, item, hint) for name, item in given.get(one.name, {}).items()}
        else:
            # A default is part of the candidate, as a model's name often is. So is what a partial has fixed.
            is_own = one.default is not one.empty and (one.name in job.defaults or one.name in fixed)
            value = one.default if is_own or one.name not in given else _restored(one, given[one.name], hint)
            if one.kind is one.POSITIONAL_ONLY or (has_rest and one.kind is one.POSITIONAL_OR_KEYWORD):
                args.append(value)
            elif one.name in given and not is_own:
                kwargs[one.name] = value
    return functools.partial(function, *args, **kwargs)


def _by_parameter(parameters: list[Parameter], job: Job) -> dict[str, Any]:
    """By name, or by order where the candidate calls them otherwise. One that it does not take is left out."""
    given, names = copy.deepcopy(job.arguments), {one.name for one in parameters}
    spare = [name for name in given if name not in names and name not in job.defaults]
    free = [one for one in parameters if one.name not in given and one.kind not in _REST]
    needed = [one.name for one in free if one.default is one.empty]
    if len(spare) != len(needed):  # A candidate makes its own client, and has no use for empty `*args`.
        spare = [name for name in spare if given[name] not in ([], {}) and not is_opaque(given[name])]
    if len(spare) == len(needed):
        return given | {new: given[old] for new, old in zip(needed, spare, strict=True)}
    if not needed:
        rest = {one.kind: one.name for one in parameters if one.kind in _REST}
        if name := rest.get(Parameter.VAR_KEYWORD):
            return given | {name: given.get(name, {}) | {old: given[old] for old in spare}}
        if not names.isdisjoint(given):
            return given
        if len(spare) <= len(free):
            return {new.name: given[old] for new, old in zip(free, spare, strict=False)}
    takes = ", ".join(one.name for one in parameters)
    raise Unusable("the candidate's parameters do not fit the input", f"it takes ({takes}), not ({', '.join(given)})")


def _restored(parameter: Parameter, data: Any, hint: Any) -> Any:
    if is_opaque(data):
        raise Unusable("the input was not captured whole", f"{parameter.name} held an object that JSON cannot")
    try:
        return restore(data, hint)
    except Misfit:
        raise Unusable("the input does not fit the type that the candidate declares", parameter.name) from None
