"""The one reader of users' YAML: every value knows its line, and plain words stay text. It needs `[evals]`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from spangate.mistakes import FileError, check_merged
from spangate.tables import read_text

YAML_SUFFIXES = (".yaml", ".yml")
MAX_VALUES = 5_000_000
"""With every alias written out."""
MAX_DEPTH = 100

_Base: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _Loader(_Base):  # type: ignore[misc]
    """YAML 1.1 would read `no` as false, `007` as 7, `1:30` as 90 and `2027-01-31` as a date. JSON's rules do not."""

    yaml_implicit_resolvers: dict[str, Any] = {}  # noqa: RUF012


class _Dumper(yaml.SafeDumper):
    """It quotes whatever either set of rules would read as something else."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


for _tag, _pattern, _first in (
    ("null", r"~|null|Null|NULL|", [*"~nN", ""]),
    ("bool", r"true|True|TRUE|false|False|FALSE", [*"tTfF"]),
    ("int", r"-?(?:0|[1-9][0-9]{0,30})", [*"-0123456789"]),
    ("float", r"-?(?:(?:0|[1-9][0-9]*)?\.[0-9]+(?:[eE][-+]?[0-9]{1,2})?|[1-9][eE][-+]?[0-9]{1,2})", [*"-.0123456789"]),
    ("merge", r"<<", ["<"]),
):
    for _kind in (_Loader, _Dumper):
        _kind.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(rf"(?:{_pattern})\Z"), _first)

_CAUSES = {
    "\t": "there is a tab, and YAML needs spaces",
    "\N{NO-BREAK SPACE}": "there is a no-break space, and YAML needs a plain one",
    "```": "there is a Markdown code fence; remove it",
}
"""What YAML's own message would not name."""
_CURES = {
    "mapping values are not allowed": "line up the keys, and put text that has a colon in quotation marks",
    "unknown escape": "put text that has a backslash in single quotation marks",
    "cannot start any token": "put the text in quotation marks",
    "undefined alias": "put text that starts with * in quotation marks",
    "did not find expected": "check the indentation, and that brackets and quotation marks are closed",
}
_NUMBER_SIGN = re.compile(r" #[A-Z-]*\d")
"""As in `order #1234`, which nobody means as a comment."""
_GLUED_KEY = re.compile("[a-z_]+:\N{NO-BREAK SPACE}")
_SECTIONS = {"cases", "graders", "prices", "judges", "where", "alerts", "rules", "signals", "<<"}
_TEXT_KEYS = {
    *("id", "name", "contains", "not_contains", "regex", "similar", "tags", "gold_passages", "origin", "baseline"),
    *("anchor", "model", "service", "agent", "variant", "release", "tag", "score"),
}
"""Where `1.10` is what was typed, and not a number."""


class YamlFile:
    """Raises `FileError`."""

    def __init__(self, path: Path, text: str | None = None) -> None:
        self.path = path
        text = read_text(path) if text is None else text
        try:
            self._check_events(text)
            loader = _Loader(text)
            self._root = loader.get_single_node()
            if self._root is not None:
                self._size(self._root, {})
                self._keep_text(self._root)
            self.data: Any = None if self._root is None else loader.construct_document(self._root)
        except yaml.MarkedYAMLError as error:
            check_merged(path, text)
            mark = error.problem_mark or error.context_mark
            begun = f", {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
            line = mark.line if mark else 0
            typed = "".join(text.splitlines()[line : line + 1])
            cure = next((f"; {cure}" for sign, cure in _CURES.items() if sign in str(error.problem)), "")
            problem = next((cause for sign, cause in _CAUSES.items() if sign in typed), f"{error.problem}{begun}{cure}")
            raise FileError(f"{path}, line {line + 1}: {problem}") from None
        except FileError:
            raise
        except (LookupError, AttributeError):
            raise FileError(f"{path}: a value does not fit its !! tag") from None
        except (yaml.YAMLError, ValueError) as error:
            raise FileError(f"{path}: {' '.join(str(error).split())}") from None

    @property
    def settings(self) -> dict[str, Any]:
        """Of a mapping. A key with nothing after it is left out, and so is one that starts with x-, for anchors."""
        given = {str(key): value for key, value in (self.data or {}).items() if value is not None}
        return {key: value for key, value in given.items() if not key.startswith("x-")}

    def where(self, place: Sequence[str | int]) -> str:
        """The file and the line of as much of `place` as exists."""
        node = self._root
        line = node.start_mark.line if node else 0
        for step in place:
            if isinstance(node, yaml.MappingNode) and (
                pairs := [one for one in node.value if one[0].value == str(step)]
            ):
                line, node = pairs[-1][0].start_mark.line, pairs[-1][1]
            elif isinstance(node, yaml.SequenceNode) and isinstance(step, int) and 0 <= step < len(node.value):
                node = node.value[step]
                line = node.start_mark.line
        return f"{self.path}, line {line + 1}"

    def _refuse(self, at: Any, problem: str) -> FileError:
        return FileError(f"{self.path}, line {at.start_mark.line + 1}: {problem}")

    def _check_events(self, text: str) -> None:
        """Before composing, which recurses in C, and forgets the comments."""
        depth, lines = 0, text.splitlines()
        for event in yaml.parse(text, _Loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise self._refuse(event, f"values are nested more than {MAX_DEPTH} deep")
            if not isinstance(event, yaml.ScalarEvent) or event.style:
                continue
            end: Any = event.end_mark
            if event.value[-1:].isalpha() and _NUMBER_SIGN.match("".join(lines[end.line : end.line + 1]), end.column):
                raise self._refuse(event, "YAML would drop all from the #; put the text in quotation marks")
            if _GLUED_KEY.match(event.value):
                raise self._refuse(event, _CAUSES["\N{NO-BREAK SPACE}"])

    def _size(self, node: yaml.Node, sizes: dict[int, int]) -> int:
        """Also refuses a repeated key, of which YAML would silently keep the last."""
        if isinstance(node, yaml.ScalarNode):
            return 1
        if id(node) not in sizes:
            sizes[id(node)] = MAX_VALUES  # What an alias of itself counts as.
            children = node.value
            if isinstance(node, yaml.MappingNode):
                children, keys = [value for _, value in node.value], set()
                for key, _ in node.value:
                    if not isinstance(key, yaml.ScalarNode):
                        raise self._refuse(key, "text that starts with {{ needs quotation marks")
                    if key.value in keys:
                        raise self._refuse(key, f"{key.value!r} is given twice")
                    keys.add(key.value)
            sizes[id(node)] = 1 + sum(self._size(child, sizes) for child in children)
            if sizes[id(node)] > MAX_VALUES:
                raise self._refuse(node, f"this holds more than the limit of {MAX_VALUES:,} values")
        return sizes[id(node)]

    def _keep_text(self, node: yaml.Node, is_text: bool = False) -> None:
        """Walks our own sections, and not the user's data in them."""
        if isinstance(node, yaml.SequenceNode):
            for item in node.value:
                self._keep_text(item, is_text)
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if key.value in _TEXT_KEYS or key.value in _SECTIONS:
                    self._keep_text(value, key.value in _TEXT_KEYS)
                elif key.value == "variants" and isinstance(value, yaml.MappingNode):
                    for name, _ in value.value:
                        self._keep_text(name, True)
        elif is_text and node.tag.endswith((":int", ":float", ":bool")):
            node.tag = "tag:yaml.org,2002:str"


def to_yaml(data: Any) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)
