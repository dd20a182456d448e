"""Following every call site."""

import json
from collections import OrderedDict
from collections.abc import Iterable
from contextlib import suppress

from spangate.models import Finding, PromptCall
from spangate.prices import PriceTable
from spangate_evals.alerts.cache.history import Recent
from spangate_evals.alerts.cache.request import Request
from spangate_evals.alerts.cache.site import Site

SETTLE_SECONDS = 2.0
"""How long a finding must stand before it is reported. A burst of cold starts is often explained by the next."""

_MAX_REMEMBERED_CALLS = 100_000

_Key = tuple[str, str | None, str]


class CacheWatch:
    def __init__(self, prices: PriceTable, worthwhile_usd: float) -> None:
        self._prices, self._worthwhile_usd = prices, worthwhile_usd
        self._sites: OrderedDict[_Key, Site] = OrderedDict()
        self._parents: Recent[str] = Recent()
        self._suspect: dict[Site, float] = {}
        self._remembered = 0

    def observe(self, calls: Iterable[PromptCall], now_s: float) -> dict[str, Finding | None]:
        """The sites whose state is known after these calls, by key. None is a site that is well."""
        touched = dict.fromkeys(self._suspect)
        for call in calls:
            with suppress(ValueError):
                request = Request(call)
                site = self._site_of(request)
                self._remembered -= site.size
                site.add(request)
                self._remembered += site.size
                touched[site] = None
        states: dict[str, Finding | None] = {}
        for site in touched:
            finding = site.finding(self._prices, self._worthwhile_usd)
            if finding and not site.is_broken and now_s - self._suspect.setdefault(site, now_s) < SETTLE_SECONDS:
                continue
            self._suspect.pop(site, None)
            if finding or site.is_broken or site.is_well:
                states[site.key] = finding
            site.is_broken = finding is not None
        while self._remembered > _MAX_REMEMBERED_CALLS:
            self._remembered -= self._sites.popitem(last=False)[1].size
        return states

    def _site_of(self, request: Request) -> Site:
        call = request.call
        name, model = call.call_site, "" if call.is_own else call.request_model or call.served_model
        if not call.is_own:
            # A parent ends, and so arrives, after its calls. Until then, they go with the last that had a like prompt.
            prompt = (call.service, model, request.families[1])
            name = self._parents.get(prompt) if name is None else self._parents.put(prompt, name)
        key = (call.service, name, model)
        if (site := self._sites.get(key)) is None:
            unnamed = self._sites.get((call.service, None, model))
            if unnamed and unnamed.knows(request):
                site = self._sites.pop((call.service, None, model))
            else:
                site = Site(json.dumps(["cache_break", *key]))
            site.name = " > ".join(filter(None, (name, model))) or None
            self._sites[key] = site
        self._sites.move_to_end(key)
        return site
