"""Suites: cases, variants, and reading them from YAML or Python."""
