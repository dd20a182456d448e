"""The simulated model as a judge, and the truth that simulated labels give."""

import re
from typing import Any

from spangate_example.simulated.script import BRUSH_OFF

_FAIR_NO = "neither a refund nor store credit"


def is_helpful(answer: object) -> bool:
    """An answer is unhelpful if it brushes the customer off, or stops in the middle."""
    text = str(answer or "").strip()
    return BRUSH_OFF not in text and text.endswith((".", "?", "!"))


def verdict_on(message: str, schema: dict[str, Any]) -> dict[str, Any]:
    """Like a real judge it errs: it passes an answer that was cut short, and takes a fair no for a brush-off."""
    sections = re.findall(r"<(output\w*)-(\w+)>\n(.*)\n</\1-\2>", message, re.DOTALL)
    passes = {name: BRUSH_OFF not in text and _FAIR_NO not in text for name, _, text in sections}
    verdict: dict[str, Any] = {}
    for name, shape in schema["properties"].items():
        if "enum" not in shape:
            verdict[name] = "Simulated: " + ("it answers." if all(passes.values()) else "a customer is brushed off.")
        elif "output" in passes:
            verdict[name] = shape["enum"][-1 if passes["output"] else 0]
        else:
            verdict[name] = "tie" if len(set(passes.values())) < 2 else "A" if passes["output_a"] else "B"
    return verdict
