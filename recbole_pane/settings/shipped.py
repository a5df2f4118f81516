"""The YAML files that ship with the package."""

import copy
from functools import cache
from pathlib import Path
from typing import Any

from recbole_pane.settings.parsing import read_settings

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the folders inside the package; a checkout holds them beside it.
ROOT = _PACKAGE if (_PACKAGE / "properties").is_dir() else _PACKAGE.parent
_read_once = cache(read_settings)


def shipped(folder: str, name: str) -> dict[str, Any]:
    """The settings in `folder/name.yaml`; none if there is no such file."""
    path = ROOT / folder / f"{name}.yaml"
    return copy.deepcopy(_read_once(path)) if path.is_file() else {}
