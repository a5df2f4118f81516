"""Result files."""

import json
import math
from collections.abc import Mapping
from importlib.metadata import version

from recbole_pane.output.files import PathLike, write_text
from recbole_pane.version import VERSION

_PACKAGES = ("recbole", "torch", "numpy", "scipy", "pandas")


def package_versions() -> dict[str, str]:
    return {"recbole-pane": VERSION} | {package: version(package) for package in _PACKAGES}


def write_result(path: PathLike, result: Mapping[str, object]) -> None:
    write_text(path, json.dumps(without_nan(result), indent=2) + "\n")


def without_nan(value: object) -> object:
    """JSON has no NaN, which is what DislikeAUC is on data with no dislikes."""
    if isinstance(value, Mapping):
        return {name: without_nan(each) for name, each in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value
