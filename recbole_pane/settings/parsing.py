"""Settings as text. Values are parsed as YAML and never evaluated."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from recbole_pane.errors import PaneError
from recbole_pane.output.files import PathLike

MOST_BYTES = 2**20
MOST_VALUES = 100_000  # with every alias written out
MOST_DEPTH = 32
_CHARACTERS_PER_VALUE = 16  # a long text counts as many values

_TAG = "tag:yaml.org,2002:"
_YAML_VALUE = re.compile(r"[\[{'\"].+|[-+.~\w]+", re.DOTALL)
_HOLDS_TUPLES = re.compile(r"(?=.*[\[,:]\s*\()[\[{].*[\]}]", re.DOTALL)
# Quoted text, which stays as it is, or a round bracket.
_QUOTED_OR_BRACKET = re.compile(r"""'[^']*'|"[^"]*"|[()]""")


class SettingsLoader(yaml.SafeLoader):
    """Safe YAML in which 1e-3 is a number, None is null, and dates and 007 stay text."""


SettingsLoader.yaml_implicit_resolvers = {}
for _kind, _pattern in {
    "null": r"~|null|Null|NULL|None|",
    "bool": r"(?i:true|false|yes|no|on|off)",
    "int": r"[-+]?(?:0|[1-9][0-9_]*)",
    "float": r"[-+]?(?:(?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+|\.inf)",
    "merge": r"<<",
}.items():
    SettingsLoader.add_implicit_resolver(_TAG + _kind, re.compile(rf"(?:{_pattern})\Z"), None)


def parse_value(text: str) -> Any:
    """A number, truth value, list or mapping if `text` spells one; otherwise the text.

    A tuple such as `(64,32)` is a list, but an interval such as `(0,inf)` stays text.
    """
    is_tuple = text.startswith("(") and text.endswith(")") and "," in text and "inf" not in text
    has_tuples = is_tuple or _HOLDS_TUPLES.fullmatch(text)
    if text == "-" or not (is_tuple or _YAML_VALUE.fullmatch(text)):
        return text
    try:
        return _load(_with_square_brackets(text) if has_tuples else text, "A setting")
    except yaml.YAMLError:
        return text


def read_settings(path: PathLike) -> dict[str, Any]:
    """The settings in the YAML file at `path`."""
    try:
        with Path(path).open("rb") as file:
            settings = _load(file.read(MOST_BYTES + 1), str(path))
    except OSError as error:
        raise PaneError(f"Cannot read {path}: {error.strerror}.") from error
    except yaml.YAMLError as error:
        raise PaneError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(settings, dict | None):
        raise PaneError(f"{path} must hold lines of the form 'name: value'.")
    return {str(name): value for name, value in (settings or {}).items()}


def _with_square_brackets(text: str) -> str:
    square = {"(": "[", ")": "]"}
    return _QUOTED_OR_BRACKET.sub(lambda match: square.get(match[0], match[0]), text)


def _load(text: str | bytes, source: str) -> Any:
    if len(text) > MOST_BYTES:
        raise PaneError(f"{source} is larger than the limit for settings, {MOST_BYTES:,} bytes.")
    _check_size(text, source)
    try:
        return SettingsLoader(text).get_single_data()
    except (ValueError, LookupError, AttributeError) as error:
        # PyYAML lets these through for a value that does not suit its tag, such as `!!int x`.
        raise yaml.YAMLError(f"a value cannot be read ({str(error)[:80]})") from error


@dataclass
class _Extent:
    """Of a value, with its aliases written out."""

    anchor: str | None = None
    values: int = 1
    depth: int = 0


def _check_size(text: str | bytes, source: str) -> None:
    """Measure before anything is built: a few aliases can stand for millions of values."""
    anchored: dict[str | None, _Extent] = {}
    unfinished = [_Extent()]
    n_values = 0
    for event in yaml.parse(text, SettingsLoader):
        finished = None
        if isinstance(event, yaml.CollectionStartEvent):
            unfinished.append(_Extent(event.anchor, depth=1))
            # An alias inside its own anchor never ends.
            anchored[event.anchor] = _Extent(depth=MOST_DEPTH + 1)
            n_values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            finished = unfinished.pop()
            anchored[finished.anchor] = finished
        elif isinstance(event, yaml.ScalarEvent):
            finished = _Extent(values=1 + len(event.value) // _CHARACTERS_PER_VALUE)
            anchored[event.anchor] = finished
            n_values += finished.values
        elif isinstance(event, yaml.AliasEvent):
            finished = anchored.get(event.anchor, _Extent())
            n_values += finished.values
        if finished:
            unfinished[-1].values += finished.values
            unfinished[-1].depth = max(unfinished[-1].depth, finished.depth + 1)
        if n_values > MOST_VALUES:
            raise PaneError(
                f"{source} has more than the limit of {MOST_VALUES:,} values, once its aliases "
                "are written out."
            )
        if len(unfinished) - 2 + unfinished[-1].depth > MOST_DEPTH:
            raise PaneError(f"{source} is nested deeper than the limit of {MOST_DEPTH} levels.")
