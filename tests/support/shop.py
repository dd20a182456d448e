"""An application to shadow. Its agent runs the lines that it is given, so a test shows both sides' code in place."""

import asyncio
import dataclasses
import datetime
import decimal
import enum
import importlib
import os
import queue
import sqlite3
import threading
import urllib.request
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypedDict

import spangate

_AT_HAND = ("contextlib", "logging", "shutil", "socket", "subprocess", "sys", "tempfile", "time")

POOL = ThreadPoolExecutor(2)
WORK = queue.Queue()


def _work():
    while True:
        WORK.get()()


threading.Thread(target=_work, daemon=True).start()


def place(name):
    return Path(os.environ["SHOP"], name)


def note(line):
    with place("ledger").open("a") as ledger:
        ledger.write(f"{line}\n")
    return len(place("ledger").read_text().splitlines())


def post():
    return urllib.request.urlopen(os.environ["SHOP_URL"], b'{"model": "m", "messages": [{"content": "x"}]}').status


def database():
    return sqlite3.connect(place("shop.db"), isolation_level=None)


class Declined(Exception):
    def __init__(self, order, *, code):
        super().__init__(f"{order} was declined")
        self.code = code


class State(enum.Enum):
    paid = "paid"


class Line(NamedTuple):
    sku: str
    price: decimal.Decimal


@dataclasses.dataclass(frozen=True)
class Order:
    id: str
    state: State
    lines: tuple[Line, ...]
    placed: datetime.datetime | None


class Page(TypedDict):
    orders: list[Order]


ORDER = Order("A1", State.paid, (Line("hat", decimal.Decimal("9.90")),), datetime.datetime.fromisoformat("2026-01-02"))


@spangate.tool
def refund(order, amount=10, **more):
    return f"refund {note(order)}"


@spangate.tool
async def refund_later(order) -> Order:
    await asyncio.sleep(0)
    note(order)
    return ORDER


@spangate.tool
def refund_each(*orders) -> Iterator[Line]:
    for order in orders:
        note(order)
        yield ORDER.lines[0]


@spangate.tool
async def refund_each_later(*orders) -> AsyncIterator[decimal.Decimal]:
    for order in orders:
        yield decimal.Decimal(note(order))


@spangate.tool
def orders() -> Page:
    note("orders")
    return {"orders": [ORDER]}


@spangate.tool
def totals() -> list[dict] | None:
    return [{"total": decimal.Decimal(note("totals")), "order": ORDER}]


@spangate.tool
def do(what):
    """A write whose result and errors are its argument's."""
    note(what)
    return eval(what)


@spangate.tool(read_only=True)
def read(what):
    return eval(what)


@spangate.retrieval
def search(query):
    return [{"id": query, "text": place("index").read_text()}]


class Till:
    @spangate.tool
    def pay(self, order):
        return note(order)


def fail(error):
    raise error


@spangate.agent
def agent(lines):
    scope = globals() | {name: importlib.import_module(name) for name in _AT_HAND}
    exec(compile(lines, "play.py", "exec"), scope)
    return scope.get("answer")
