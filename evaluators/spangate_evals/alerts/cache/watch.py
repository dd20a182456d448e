"""Following every call site."""

import json
from collections import OrderedDict
from collections.abc import Iterable
from contextlib import suppress

from spangate.models import Alert, Finding, PromptCall
from spangate.prices import PriceTable
from spangate_evals.alerts.cache.history import Recent
from spangate_evals.alerts.cache.request import Request, families_of
from spangate_evals.alerts.cache.site import Site

SETTLE_SECONDS = 2.0
"""How long a finding must stand before it is reported. A burst of cold starts is often explained by the next."""

_MAX_REMEMBERED_CALLS = 100_000

_Key = tuple[str, str | None, str]


class CacheWatch:
    def __init__(self, prices: PriceTable, worthwhile_usd: float, firing: Iterable[Alert] = ()) -> None:
        self._inherited = {(alert.service, alert.subject): alert.key for alert in firing if alert.kind == "cache_break"}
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
                site = self._site_of(call)
                request = Request(call, reports_reads=site.reports_reads)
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
            self._remembered -= self._sites.popitem(last=False)[1].size + 1
        return states

    def _site_of(self, call: PromptCall) -> Site:
        name, model = call.call_site, "" if call.is_own else call.request_model or call.served_model
        family = families_of(call)[1]
        if not call.is_own:
            # A parent ends, and so arrives, after its calls. Until then, they go with the last that had a like prompt.
            prompt = (call.service, model, family)
            name = self._parents.get(prompt) if name is None else self._parents.put(prompt, name)
        key = (call.service, name, model)
        if (site := self._sites.get(key)) is None:
            subject = " > ".join(filter(None, (name, model))) or None
            unnamed = self._sites.get((call.service, None, model))
            if unnamed and unnamed.knows(family):
                site = self._sites.pop((call.service, None, model))
            else:
                # An alert that fired before a restart is this site's, even if the site had no name then.
                inherited = (self._inherited.pop((call.service, one), None) for one in (subject, model or subject))
                own = json.dumps(["cache_break", *key, *[call.span_id] * (name is None)])
                site = Site(next(filter(None, inherited), own))
            site.name, self._sites[key] = subject, site
            self._remembered += 1
        self._sites.move_to_end(key)
        return site
