"""Text that a spreadsheet cannot take for a formula, and the way back."""

import re

# A spreadsheet that expects semicolons or tabs starts a new cell after each, and after a line end, even inside
# quotation marks. Text that already has an apostrophe there gets another, so that taking one away is exact.
_CELL_START = r"(?:^|(?<=[;\t\r\n]))"
_FORMULA = r"""(?=(?:['"\0\u200b\ufeff]|[^\S\t\r\n])*+[-=+@\uff1d\uff0b\uff0d\uff20])"""
_CONTROL = r"(?='*+[\t\r\n])"
_UNGUARDED = re.compile(rf"{_CELL_START}{_FORMULA}|^{_CONTROL}")
_GUARD = re.compile(rf"{_CELL_START}'{_FORMULA}|^'{_CONTROL}")


def guarded(text: str) -> str:
    return _UNGUARDED.sub("'", text)


def unguarded(text: str) -> str:
    return _GUARD.sub("", text) if "'" in text else text
