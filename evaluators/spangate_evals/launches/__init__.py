"""Comparing a candidate with production: on the same runs in a shadow, or live in an experiment."""
