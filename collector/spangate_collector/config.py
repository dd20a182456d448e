"""The collector's settings: a YAML file, and `SPANGATE_*` variables, which win and are the place for secrets."""

import os
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict

from spangate.mistakes import Place, listing, mistakes_in
from spangate.price_files import WrittenRule, read_price_rules
from spangate.yaml_files import YamlFile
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


Tokens = Annotated[list[SecretStr], NoDecode, BeforeValidator(_tokens)]
Days = Annotated[int, Field(ge=1, le=10_000), BeforeValidator(lambda days: str(days))]
"""Read as text, so that `true` is not taken for one day."""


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
    prices: list[WrittenRule] = []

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


_Config = TypeVar("_Config", bound=Config)


def load_config(path: Path | None, kind: type[_Config]) -> _Config:
    """`kind` may add the settings of what runs beside the collector. Errors never quote a token or a URL."""
    try:
        file = YamlFile(path) if path else None
        return kind(**_given(file) if file else {})
    except ValidationError as error:
        found = [(_source(place, file), words) for place, words in mistakes_in(error, kind)]
        raise CannotStart(listing(found)) from None
    except ValueError as error:
        raise CannotStart(str(error)) from None


def _given(file: YamlFile) -> dict[str, Any]:
    if not isinstance(file.data, dict | None):
        raise CannotStart(f"{file.path} should hold YAML settings such as `retention:` and `prices:`")
    given = {name: _filled(section) for name, section in file.settings.items()}
    if isinstance(given.get("prices"), str):
        given["prices"] = read_price_rules(file.path.parent / given["prices"])
    return given


def _filled(section: Any) -> Any:
    """Without a key whose entries are all commented out."""
    return {key: value for key, value in section.items() if value is not None} if isinstance(section, dict) else section


def _source(place: Place, file: YamlFile | None) -> str:
    variables = ("_".join(["SPANGATE", *map(str, place[:depth])]).upper() for depth in (2, 1))
    if variable := next(filter(os.environ.get, variables), None):
        return variable
    if file and place:
        return file.where(place)
    return str(file.path) if file else "the SPANGATE_ variables"
