"""The collector's settings: a YAML file, and `SPANGATE_*` variables, which win and are the place for secrets."""

import os
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

import yaml
from dateutil.parser import parse
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict

from spangate.prices import PriceRule
from spangate_collector.errors import CannotStart

MIN_TOKEN_CHARACTERS = 16


def _tokens(given: Any) -> Any:
    tokens = [token.strip() for token in given.split(",") if token.strip()] if isinstance(given, str) else given
    for token in tokens if isinstance(tokens, list) else ():
        if not (
            isinstance(token, str) and len(token) >= MIN_TOKEN_CHARACTERS and token.isascii() and token.isprintable()
        ):
            raise ValueError(f"a token is at least {MIN_TOKEN_CHARACTERS} ASCII characters; `spangate token` makes one")
    return tokens


def _with_dates(rule: Any) -> Any:
    """A rule without its empty fields, and with its dates read however they are spelled."""
    if not isinstance(rule, dict):
        return rule
    given = {name: value for name, value in rule.items() if value not in (None, "")}
    return given | {name: _date(name, str(given[name])) for name in ("since", "until") if name in given}


def _date(name: str, text: str) -> date:
    # Two defaults show up a missing part, and both orders an ambiguous one. After a year, the month comes first.
    orders = (False,) if text[:4].isdigit() else (False, True)
    try:
        readings = {
            parse(text, dayfirst=order, default=datetime(2000 + n, n, n, tzinfo=UTC)).date()
            for order in orders
            for n in (1, 3)
        }
    except (ValueError, OverflowError):
        readings = set()
    if len(readings) != 1:
        raise ValueError(f"{name}: {text!r} is not clearly one date; write it like 2027-01-31")
    return readings.pop()


Tokens = Annotated[list[SecretStr], NoDecode, BeforeValidator(_tokens)]
Days = Annotated[int, Field(ge=1, le=10_000), BeforeValidator(lambda days: str(days))]
"""Read as text, so that `yes` is not taken for one day."""


class Retention(BaseModel):
    model_config = ConfigDict(extra="forbid")

    days: Days | None = None
    content_days: Days | None = None

    @model_validator(mode="after")
    def _content_goes_first(self) -> Self:
        if self.days and self.content_days and self.content_days > self.days:
            raise ValueError("content_days cannot be more than days")
        return self


class Config(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SPANGATE_", env_ignore_empty=True, extra="forbid")

    ingest_tokens: Tokens = []
    read_tokens: Tokens = []
    label_tokens: Tokens = []
    admin_tokens: Tokens = []
    clickhouse: SecretStr | None = None
    cluster: str | None = None
    decoders: int = Field(default_factory=lambda: min(os.cpu_count() or 1, 4), ge=0, le=60)
    retention: Retention = Retention()
    prices: list[Annotated[PriceRule, BeforeValidator(_with_dates)]] = []

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings

    @model_validator(mode="after")
    def _a_token_has_one_role(self) -> Self:
        tokens = [*set(self.ingest_tokens), *set(self.read_tokens), *set(self.label_tokens), *set(self.admin_tokens)]
        if len(set(tokens)) < len(tokens):
            raise ValueError("a token may have only one role; an admin token can do everything")
        return self


class _Loader(yaml.SafeLoader):
    """Refuses a key that is given twice, which YAML would settle silently, for the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in keys[:index]:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


_Config = TypeVar("_Config", bound=Config)


def load_config(path: Path | None, kind: type[_Config]) -> _Config:
    """`kind` may add the settings of what runs beside the collector. Errors never quote a token or a URL."""
    try:
        document = yaml.load(path.read_bytes(), _Loader) if path else None
    except OSError as error:
        raise CannotStart(f"cannot read {path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise CannotStart(f"{path}{line}: this is not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise CannotStart(f"{path}: this is not valid YAML in UTF-8: {getattr(error, 'reason', error)}") from None
    if not isinstance(document, dict | None):
        raise CannotStart(f"{path} should hold YAML settings such as `retention:` and `prices:`")
    try:
        return kind(**{str(name): value for name, value in (document or {}).items() if value is not None})
    except ValidationError as error:
        mistakes = [
            f"  {_place(mistake['loc'])}{mistake['msg'].removeprefix('Value error, ')}" for mistake in error.errors()
        ]
        raise CannotStart(
            "\n".join([f"the settings{f' in {path}' if path else ''} are not valid:", *mistakes])
        ) from None
    except ValueError as error:
        raise CannotStart(str(error)) from None


def _place(location: tuple[int | str, ...]) -> str:
    return "".join(f"{f'entry {step + 1}' if isinstance(step, int) else step}: " for step in location)
