"""What a suite runs: a model with its prompt and settings, or the user's own agent."""

import copy
import functools
import inspect
import re
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, PlainValidator, model_validator

from spangate.recording import plain
from spangate_evals import user_code
from spangate_evals.calling import ModelSettings, ask, connect
from spangate_evals.outcome import text_of
from spangate_evals.suite.case import Case

Prepared = tuple[Callable[[], Any], Any]
"""What to call for one trial, and that trial's state."""

_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")


class ModelVariant(ModelSettings):
    prompt: str = "{{input}}"
    """The user's message. `{{input}}` is the case's input, and `{{name}}` one of its fields."""

    @model_validator(mode="before")
    @classmethod
    def _read_files(cls, given: Any) -> Any:
        """`system_file` and `prompt_file` stand for their text."""
        for field in ("system", "prompt"):
            if isinstance(given, dict) and f"{field}_file" in given:
                from spangate.tables import read_text

                if field in given:
                    raise ValueError(f"give either `{field}` or `{field}_file`")
                given = dict(given)
                given[field] = read_text(user_code.home() / str(given.pop(f"{field}_file"))).replace("\r\n", "\n")
        return given

    def described(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)

    def connect(self) -> None:
        connect(self)

    def check(self, case: Case) -> None:
        self._messages(case.input)

    def prepare(self, case: Case) -> Prepared:
        messages = self._messages(case.input)
        return lambda: ask(self, messages).text, None

    def _messages(self, given: Any) -> list[dict[str, Any]]:
        if isinstance(given, list) and given and all(isinstance(one, dict) and "role" in one for one in given):
            *earlier, last = given
            is_plain = last["role"] == "user" and isinstance(last.get("content"), str)
            return [*earlier, *self._messages(last["content"])] if is_plain else given
        fields = {"input": given, **(given if isinstance(given, dict) else {})}
        wanted = _PLACEHOLDER.findall(self.prompt)
        if not wanted:
            raise ValueError("its prompt has no {{input}}, so every case would be the same")
        if lacking := [name for name in wanted if name not in fields]:
            raise ValueError(f"its prompt needs the input to have a field {lacking[0]!r}")
        return [{"role": "user", "content": _PLACEHOLDER.sub(lambda match: text_of(fields[match[1]]), self.prompt)}]


class AgentVariant(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    agent: user_code.UserFunction
    """Sync or async. It gets the input, `state` if it has such a parameter, and the settings."""
    settings: dict[str, Any] = {}
    setup: user_code.UserFunction | None = None
    """Makes each trial's state, from the case's `state` if it takes an argument. It is not timed."""

    def described(self) -> dict[str, Any]:
        fields = {
            "agent": user_code.name_of(self.agent),
            "bound": user_code.bound_values(self.agent) if isinstance(self.agent, functools.partial) else None,
            "settings": plain(self.settings),
            "setup": self.setup and user_code.name_of(self.setup),
        }
        return {name: value for name, value in fields.items() if value}

    def connect(self) -> None:
        """An agent makes its own clients."""

    def check(self, case: Case) -> None:
        args, kwargs = self._arguments(case.input, None)
        try:
            self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise ValueError(f"{user_code.name_of(self.agent)} cannot take this input and settings: {error}") from None

    def prepare(self, case: Case) -> Prepared:
        state = copy.deepcopy(case.state)
        if self.setup is not None:
            state = (
                self.setup(state) if state is not None and inspect.signature(self.setup).parameters else self.setup()
            )
            if inspect.isawaitable(state):
                state = user_code.finished(user_code.start(state))
        elif state is None and "state" in self._signature.parameters:
            state = {}
        args, kwargs = self._arguments(copy.deepcopy(case.input), state)
        return functools.partial(self.agent, *args, **kwargs), state

    @functools.cached_property
    def _signature(self) -> inspect.Signature:
        return inspect.signature(self.agent)

    def _arguments(self, given: Any, state: Any) -> tuple[list[Any], dict[str, Any]]:
        """An input whose keys all name parameters is passed by name, as a trace records a function's arguments."""
        parameters = self._signature.parameters
        kwargs = {name: _fresh(value) for name, value in self.settings.items()}
        if "state" in parameters:
            kwargs["state"] = state
        if isinstance(given, dict) and given and given.keys() <= parameters.keys() - {"state"}:
            return [], given | kwargs
        return [given], kwargs


def _fresh(value: Any) -> Any:
    """Plain containers are copied, so that no trial sees another's changes. An object such as a client is shared."""
    if type(value) is dict:
        return {key: _fresh(item) for key, item in value.items()}
    return list(map(_fresh, value)) if type(value) is list else value


def variant_of(given: Any) -> ModelVariant | AgentVariant:
    if isinstance(given, ModelVariant | AgentVariant):
        return given
    if callable(given):
        return AgentVariant(agent=given)
    if not isinstance(given, dict) or ("agent" in given) == ("model" in given):
        raise ValueError("a variant has either a `model` or an `agent`; an agent's model goes in its `settings`")
    return (AgentVariant if "agent" in given else ModelVariant).model_validate(given)


Variant = Annotated[ModelVariant | AgentVariant, PlainValidator(variant_of)]
