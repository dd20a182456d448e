"""Several senders keep the provider's whole reply, which says more than their own attributes do."""

from typing import Any

from spangate import names
from spangate.formats import standard_reply
from spangate_collector.ingest.dialects._dialect import Attributes, json_object, offer_all


def offer_reply(attributes: Attributes, reply: Any) -> None:
    body = json_object(reply)
    if body.keys() & {"usage", "choices"} or body.get("object") == "response":
        found = standard_reply(body)
        # Iterations change the totals, so the two must come from the same place.
        if found.get(names.ITERATIONS):
            attributes.update({key: found[key] for key in names.USAGE.values() if key in found})
        offer_all(attributes, found)
