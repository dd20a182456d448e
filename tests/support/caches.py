"""Each provider's prompt cache, simulated from its guide and with nothing from the code under test."""

import json
import random
import time

import orjson

from tests.support.providers import completion, message

MINIMUMS = {"claude-opus-5": 512, "claude-haiku-4-5": 4096}
SECONDS = {"5m": 300, "1h": 3600}


def _plain(value):
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items() if key != "cache_control"}
    return [_plain(item) for item in value] if isinstance(value, list) else value


class Caches:
    """An entry can be read once the call that wrote it has been answered, and each read renews it."""

    def __init__(self, seed=0, lost=0.0):
        self.entries, self.draw, self.lost = {}, random.Random(seed), lost

    def usage(self, request, now, took=0.0):
        """Input in all, read and written."""
        return (self._anthropic if request["model"].startswith("claude") else self._openai)(request, now, took)

    def __call__(self, sent):
        """As a reply for `Provider`."""
        request = json.loads(sent.content)
        total, read, written = self.usage(request, time.time())
        if request["model"].startswith("claude"):
            cached = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
            usage = {"input_tokens": total - read - written, "output_tokens": 15, **cached}
            return message(usage=usage, model=request["model"])
        details = {"cached_tokens": read, "cache_write_tokens": written}
        usage = {"prompt_tokens": total, "completion_tokens": 15, "prompt_tokens_details": details}
        return completion(usage=usage, model=request["model"])

    def _is_alive(self, key, now):
        ready, expiry = self.entries.get(key, (0, 0))
        return ready <= now < expiry

    def _store(self, key, now, took, seconds):
        ready, expiry = self.entries.get(key, (0, 0))
        self.entries[key] = (ready if now < expiry else now + took, now + seconds)

    def _anthropic(self, request, now, took):
        """Entries exist only at markers, and are looked for up to 20 blocks back from one."""
        messages = [
            {"role": one["role"], **part}
            for one in request["messages"]
            for part in ([{"type": "text", "text": one["content"]}] if type(one["content"]) is str else one["content"])
        ]
        head = [*request.get("tools", ()), *request.get("system", ())]
        key, total, ends, markers = hash(request["model"]), 3, [], {}
        for index, block in enumerate([*head, *messages]):
            if index == len(head):
                key = hash((key, str(request.get("thinking")), str(request.get("tool_choice"))))
            text = orjson.dumps(_plain(block) if "cache_control" in block else block)
            key, total = hash((key, text)), total + len(text) // 4
            ends.append((key, total - 3))
            if marker := block.get("cache_control"):
                markers[index] = marker
        if "cache_control" in request:
            markers[len(ends) - 1] = request["cache_control"]
        minimum = MINIMUMS.get(request["model"], 1024)
        markers = {index: marker for index, marker in markers.items() if ends[index][1] >= minimum}
        near = [end for index in markers for end in ends[max(index - 20, 0) : index + 1]]
        read = max((tokens for key, tokens in near if self._is_alive(key, now)), default=0)
        for index, marker in markers.items():
            self._store(ends[index][0], now, took, SECONDS[marker.get("ttl", "5m")])
        return total, read, max((ends[index][1] for index in markers), default=0) - read

    def _openai(self, request, now, took):
        """Any common beginning is read, in steps of 128 tokens. Now and then a call goes to a machine without it."""
        fields = ("model", "prompt_cache_key", "response_format", "reasoning_effort")
        key = hash(tuple(str(request.get(field)) for field in fields))
        text = orjson.dumps([request.get("tools"), request["messages"]])
        total, read, is_hit = len(text) // 4, 0, self.draw.random() >= self.lost
        pays_to_write = request["model"].startswith("gpt-5.6")
        for end in range(512, len(text) + 1, 512):
            key = hash((key, text[end - 512 : end]))
            if end >= 4096:
                read = end // 4 if is_hit and self._is_alive(key, now) else read
                self._store(key, now, took, 1800 if pays_to_write else 300)
        return total, read, total // 128 * 128 - read if pays_to_write and total >= 1024 else 0
