"""Recording the shop's runs, and shadowing other lines against them."""

import asyncio
import inspect
import os
import sqlite3
import sys
import textwrap
import uuid
from contextlib import closing, contextmanager, suppress
from unittest import mock

import spangate
from spangate_evals.shadow.agent.shadow import AgentShadow
from tests.support import shop
from tests.support.model_server import ModelServer


def with_arguments(run, **arguments):
    top, *rest = run.spans
    return run.model_copy(update={"spans": [top.model_copy(update={"arguments": top.arguments | arguments}), *rest]})


class Stage:
    """The shop's files and server, and a candidate's process that can reach them."""

    def __init__(self, folder, server, api):
        self.folder, self.server, self.api = folder, server, api
        self.shadow = None

    def reset(self):
        for name in ("ledger", "index"):
            (self.folder / name).write_text("old\n" if name == "index" else "")
        with closing(sqlite3.connect(self.folder / "shop.db", isolation_level=None)) as database:
            database.executescript("PRAGMA synchronous = 0; DROP TABLE IF EXISTS refunds; CREATE TABLE refunds (id)")
        self.server.requests.clear()
        self.server.answer = lambda body: None

    def world(self):
        files = {
            path.name: (path.is_file() and path.read_bytes(), path.lstat().st_mode) for path in self.folder.iterdir()
        }
        return files, len(self.server.requests)

    def perform(self, lines):
        """For real, as production does."""
        answer = shop.agent(textwrap.dedent(lines).strip())
        return asyncio.run(answer) if inspect.iscoroutine(answer) else answer

    def record(self, lines, **labels):
        service = uuid.uuid4().hex
        spangate.init(self.api.url, service=service, **labels.pop("settings", {}))
        with spangate.context(**labels), suppress(Exception):
            self.perform(lines)
        assert spangate.flush(30)
        return self.api.trace(self.api.traces(service=service).traces[0].trace_id)

    def play(self, lines, recorded, *, model_calls=0, shadow=None, **options):
        """Shadow `recorded` with a candidate that runs `lines`, and check that nothing was changed."""
        if recorded.spans[0].arguments:
            recorded = with_arguments(recorded, lines=textwrap.dedent(lines).strip())
        files, requests = self.world()
        result = (shadow or self.shadow).run(recorded, **options)
        assert self.world() == (files, requests + model_calls)
        return result


@contextmanager
def staged(folder, api, **settings):
    with ModelServer() as server:
        variables = {"SHOP": str(folder), "SHOP_URL": server.url, "PYTHONPATH": os.pathsep.join(sys.path)}
        keys = {"OPENAI_API_KEY": "key", "OPENAI_BASE_URL": server.url, "SPANGATE_TOKEN": "", "DATABASE_URL": "secret"}
        with mock.patch.dict(os.environ, variables | keys):
            stage = Stage(folder, server, api)
            with AgentShadow("tests.support.shop:agent", env=["SHOP", "SHOP_URL"], **settings) as stage.shadow:
                yield stage
