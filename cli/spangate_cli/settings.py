"""The whole config file: the collector's settings, and those of what runs beside it."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, TypeAdapter
from pydantic_settings import SettingsConfigDict

from spangate.models import SignalSettings
from spangate.prices import PriceTable
from spangate_collector.config import Config, load_config
from spangate_collector.errors import CannotStart
from spangate_evals.alerts import AlertSettings
from spangate_evals.errors import EvalError
from spangate_evals.online import OnlineJudges, reading_config
from spangate_evals.quality import OutcomeSettings


def _switched(given: Any) -> Any:
    """`signals: true` takes the defaults."""
    if isinstance(given, bool | str):
        return {} if TypeAdapter(bool).validate_python(given) else None
    return given


class Settings(Config):
    model_config = SettingsConfigDict(env_nested_delimiter="_", env_nested_max_split=1)

    alerts: AlertSettings = AlertSettings()
    judges: OnlineJudges = Field(default=[])
    outcomes: dict[str, OutcomeSettings] = Field(default={}, max_length=50)
    signals: Annotated[SignalSettings | None, BeforeValidator(_switched)] = None


def read_settings(path: Path | None) -> Settings:
    """Raises `CannotStart`."""
    with reading_config(path.parent if path else Path.cwd()):
        settings = load_config(path, Settings)
    try:
        for judge in settings.judges:
            judge.check(PriceTable(settings.prices))
    except EvalError as error:
        raise CannotStart(str(error)) from None
    return settings
