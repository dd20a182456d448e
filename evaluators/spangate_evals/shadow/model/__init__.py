"""A model shadow: each recorded request goes to a candidate model, on the same API or another."""
