"""Settings as text. Values are parsed as YAML and never evaluated."""

import re
from itertools import chain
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

    n_written = 0

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        self.n_written += 1
        if self.n_written > MOST_VALUES:
            raise OverflowError
        return super().compose_node(parent, index)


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
    loader = SettingsLoader(text)
    try:
        root = loader.get_single_node()
        if root is None:
            return None
        _check_size(root)
        return loader.construct_document(root)
    except OverflowError:
        raise PaneError(
            f"{source} has more than the limit of {MOST_VALUES:,} values, once its aliases are "
            "written out."
        ) from None
    except RecursionError:
        raise PaneError(
            f"{source} is nested deeper than the limit of {MOST_DEPTH} levels."
        ) from None
    except (ValueError, LookupError, AttributeError) as error:
        # PyYAML lets these through for a value that does not suit its tag, such as `!!int x`.
        raise yaml.YAMLError(f"a value cannot be read ({str(error)[:80]})") from error


def _check_size(root: yaml.Node) -> None:
    """Measure before anything is built: a few aliases can stand for millions of values."""
    pending = [(root, 0)]
    n_values = 0
    while pending:
        node, depth = pending.pop()
        if isinstance(node, yaml.ScalarNode):
            n_values += len(node.value) // _CHARACTERS_PER_VALUE
        else:
            is_mapping = isinstance(node, yaml.MappingNode)
            children = list(chain.from_iterable(node.value)) if is_mapping else node.value
            pending += [(child, depth + 1) for child in children]
            n_values += len(children)
        if n_values > MOST_VALUES:
            raise OverflowError
        if depth > MOST_DEPTH:
            raise RecursionError
