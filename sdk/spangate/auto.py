"""Importing this module starts tracing, with settings from the environment."""

from spangate._setup import init_from_environment

init_from_environment()
