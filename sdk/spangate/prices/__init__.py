"""What a model call cost, from the genai-prices table as it stood on the call's own date."""

from spangate.prices._calls import PICODOLLARS, PRICE_VERSION, Price, price_of, usage_of

__all__ = ["PICODOLLARS", "PRICE_VERSION", "Price", "price_of", "usage_of"]
