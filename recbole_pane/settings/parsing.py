"""Settings as text. Values are parsed as YAML and never evaluated."""

import re
from pathlib import Path
from typing import Any

import yaml

from recbole_pane.errors import PaneError
from recbole_pane.files import PathLike

_TAG = "tag:yaml.org,2002:"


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


def _load(text: str | bytes) -> Any:
    return SettingsLoader(text).get_single_data()


def parse_value(text: str) -> Any:
    """A number, truth value, list or mapping if the text spells one; otherwise the text."""
    try:
        value = _load(text) if re.fullmatch(r"(?s)[\[{'\"].+|[-+.~\w]+", text) else text
    except yaml.YAMLError:
        return text
    return text if text == "-" else value


def read_settings(path: PathLike) -> dict[str, Any]:
    try:
        settings = _load(Path(path).read_bytes())
    except OSError as error:
        raise PaneError(f"Cannot read {path}: {error.strerror}.") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise PaneError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(settings, dict | None):
        raise PaneError(f"{path} must hold lines of the form 'name: value'.")
    return {str(name): value for name, value in (settings or {}).items()}
