"""The whole config file: the collector's settings, and those of what runs beside it."""

from pydantic_settings import SettingsConfigDict

from spangate_collector.config import Config
from spangate_evals.alerts import AlertSettings


class Settings(Config):
    model_config = SettingsConfigDict(env_nested_delimiter="_", env_nested_max_split=1)

    alerts: AlertSettings = AlertSettings()
