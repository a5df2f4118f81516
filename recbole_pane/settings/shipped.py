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


def _locate(config_file: str) -> Path:
    """A user's own file or, failing that, a shipped one, as dataset_configs/yelp-20-core.yaml."""
    own = Path(config_file)
    ours = ROOT / config_file
    return ours if not own.exists() and ours.is_file() else own


def read_config_files(paths: list[str] | None) -> dict[str, Any]:
    return {k: v for path in paths or [] for k, v in read_settings(_locate(path)).items()}
