"""What a model call cost: by the user's own rules, or the genai-prices table as it stood on the call's date."""

from spangate.prices._models import makers_spelling
from spangate.prices._rates import PICODOLLARS
from spangate.prices._rules import PriceRule
from spangate.prices._table import Price, PriceTable, usage_of

__all__ = ["PICODOLLARS", "Price", "PriceRule", "PriceTable", "makers_spelling", "usage_of"]
