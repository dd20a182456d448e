"""Sending load to a collector, and watching what it takes."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil

from benchmarks.workloads import renewing
from spangate_collector.store.database import Database
from spangate_collector.store.location import Folder
from tests.support import otlp


def over_http(server):
    return lambda body: otlp.http.post(
        f"{server.url}/v1/traces", content=body, headers=otlp.PROTOBUF
    ).raise_for_status()


def from_senders(senders, send, bodies):
    with ThreadPoolExecutor(senders) as pool:
        list(pool.map(send, bodies))


@contextmanager
def flooding(server):
    """Eight senders with full batches of new content, as fast as it takes them. Gives a list with an item for each."""
    renew, post, done, sent = renewing(), over_http(server), threading.Event(), []

    def send():
        while not done.is_set():
            sent.append(post(renew()).status_code)

    with ThreadPoolExecutor(8) as pool:
        senders = [pool.submit(send) for _ in range(8)]
        try:
            yield sent
        finally:
            done.set()
    for sender in senders:
        sender.result()


def disk_bytes(folder):
    """Of a closed store. Parts that a merge has replaced are left out, since they go within a minute."""
    database = Database(Folder(folder))
    (disk,) = database.rows("SELECT sum(bytes_on_disk) AS bytes FROM system.parts WHERE active")
    database.close()
    return disk["bytes"]


class Memory:
    """The resident megabytes of a server and all its processes, twice a second."""

    def __init__(self, server):
        self._process, self._done = psutil.Process(server.process.pid), threading.Event()
        self.samples = []

    def __enter__(self):
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *details):
        self._done.set()

    def _watch(self):
        while not self._done.is_set():
            with suppress(psutil.Error):
                family = [self._process, *self._process.children(recursive=True)]
                self.samples.append(sum(process.memory_info().rss for process in family) / 1e6)
            time.sleep(0.5)
