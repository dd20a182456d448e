"""A simulated model: a fixed script behind Anthropic's and OpenAI's wire formats. Its token counts are estimates."""

from spangate_example.simulated.judge import is_helpful
from spangate_example.simulated.server import simulated_model

__all__ = ["is_helpful", "simulated_model"]
