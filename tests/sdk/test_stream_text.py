"""Joining a stream's text events changes nothing that is read from it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spangate._providers import events
from spangate._providers.anthropic_messages import MESSAGES
from spangate._providers.openai_chat import CHAT

WORDS = st.lists(st.sampled_from(["a", " ", "é", "🙂", "\\", '"', '"}', '"}}', "\n", '"},"finish_reason":null}]']))
ODDITIES = st.sampled_from([None] * 12 + ["other choice", "more in the delta", "finish"])


def anthropic_event(text, oddity):
    delta = {"type": "text_delta", "text": text} | ({"note": "x"} if oddity == "more in the delta" else {})
    return {"type": "content_block_delta", "index": int(oddity == "other choice"), "delta": delta}


def openai_event(text, oddity):
    delta = {"content": text} | ({"refusal": "no"} if oddity == "more in the delta" else {})
    choice = {"index": int(oddity == "other choice"), "delta": delta, "finish_reason": oddity == "finish" or None}
    return {"id": "c", "choices": [choice], "obfuscation": "x" * len(text)}


@pytest.mark.parametrize(("api", "event_of"), [(MESSAGES, anthropic_event), (CHAT, openai_event)])
@given(st.lists(st.tuples(WORDS.map("".join), ODDITIES), min_size=16, max_size=30), st.booleans(), st.booleans())
def test_any_stream_folds_to_the_same_reply(api, event_of, pieces, is_compact, is_cut):
    spelling = {"separators": (",", ":"), "ensure_ascii": False} if is_compact else {}
    # Anthropic pads its events.
    data = [json.dumps(event_of(*piece), **spelling)[:-1] + " " * len(piece[0]) + "}" for piece in pieces]
    data[-1] = data[-1][:-1] if is_cut else data[-1]
    one_by_one = [event for item in data if (event := events.parse_one(item))]
    assert api.fold(events.parse(data)) == api.fold(one_by_one)


@pytest.mark.parametrize("event_of", [anthropic_event, openai_event])
def test_plain_text_is_parsed_as_one_event(event_of):
    assert len(events.parse([json.dumps(event_of(str(number), None)) for number in range(200)])) == 2
