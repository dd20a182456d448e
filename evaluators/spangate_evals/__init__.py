"""Evaluation over the one span store: alerts, and the statistics behind them."""
