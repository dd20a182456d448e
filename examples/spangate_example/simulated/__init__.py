"""A simulated model: a fixed script behind Anthropic's and OpenAI's wire formats. Its token counts are estimates."""

from spangate_example.simulated.server import simulated_model

__all__ = ["simulated_model"]
