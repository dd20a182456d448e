"""Hooks in the anthropic and openai clients, and a reader for each of their APIs."""
