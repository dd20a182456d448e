"""Inflating a request body, under the size limit."""

import sys
import zlib
from collections.abc import Callable
from typing import Any

from spangate_collector.errors import BadInput, TooLarge, Unsupported

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

MAX_REQUEST_BYTES = 64 << 20
TOO_LARGE = f"a request may hold at most {MAX_REQUEST_BYTES >> 20} MiB, compressed or not; send smaller batches"

_MAX_MEMBERS = 1024
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "gzip": lambda: zlib.decompressobj(16 + zlib.MAX_WBITS),
    "deflate": zlib.decompressobj,
    "zstd": zstd.ZstdDecompressor,
}


def inflate(body: bytes, encoding: str) -> bytes:
    encoding = encoding.strip().lower()
    if encoding in ("", "identity", "none"):
        return body
    if encoding not in _DECOMPRESSORS:
        raise Unsupported(f"Content-Encoding {encoding[:40]!r} is not supported; use gzip, deflate, zstd or none")
    members: list[bytes] = []
    room = MAX_REQUEST_BYTES
    while body:
        decompressor = _DECOMPRESSORS[encoding]()
        try:
            members.append(decompressor.decompress(body, room + 1))
        except (zlib.error, zstd.ZstdError) as error:
            raise BadInput(f"the body is not valid {encoding}: {error}") from None
        if (room := room - len(members[-1])) < 0:
            raise TooLarge(TOO_LARGE)
        if not decompressor.eof or len(members) > _MAX_MEMBERS:
            raise BadInput(f"the {encoding} body is cut short, or has more than {_MAX_MEMBERS} members")
        body = decompressor.unused_data
    return b"".join(members)
