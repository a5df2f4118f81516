"""Search spaces, from YAML or from RecBole's .hyper files."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recbole_pane.errors import PaneError
from recbole_pane.files import PathLike
from recbole_pane.settings.parsing import parse_value, read_settings

_N_BOUNDS = {"uniform": 2, "loguniform": 2, "quniform": 3}


@dataclass(frozen=True)
class Dimension:
    kind: str
    values: list[Any]  # the options of a choice; else low, high and, for quniform, the step

    @classmethod
    def read(cls, name: str, entry: Any) -> "Dimension":
        """From `[a, b]` or `{kind: [...]}`."""
        entry = {"choice": entry} if isinstance(entry, list) else entry
        kind, values = (
            next(iter(entry.items()))
            if isinstance(entry, dict) and len(entry) == 1
            else (None, None)
        )
        if kind not in ("choice", *_N_BOUNDS) or not isinstance(values, list) or not values:
            raise PaneError(
                f"The space gives {name} as {entry!r}, but it must be a list of options, or one of "
                "{uniform: [low, high]}, {loguniform: [low, high]} and "
                "{quniform: [low, high, step]}."
            )
        if kind == "choice":
            return cls(kind, values)
        are_numbers = all(type(v) in (int, float) and math.isfinite(v) for v in values)
        if not are_numbers or len(values) != _N_BOUNDS[kind] or values[0] >= values[1]:
            raise PaneError(
                f"The space gives {name} as {entry!r}, but {kind} needs {_N_BOUNDS[kind]} "
                "numbers, with low below high."
            )
        if (kind == "loguniform" and values[0] <= 0) or (kind == "quniform" and values[2] <= 0):
            raise PaneError(
                f"The space gives {name} as {entry!r}, but a "
                f"{'step' if kind == 'quniform' else 'logarithmic bound'} must be above 0."
            )
        if kind != "quniform":
            return cls(kind, [float(value) for value in values])
        return cls(kind, [int(v) for v in values] if all(v == int(v) for v in values) else values)

    @property
    def extremes(self) -> list[Any]:
        return self.values if self.kind == "choice" else self.values[:2]

    def steps(self, name: str) -> list[Any]:
        if self.kind == "choice":
            return self.values
        if self.kind != "quniform":
            raise PaneError(f"A grid needs lists of options, but {name} is {self.kind}.")
        low, high, step = self.values
        return [round(low + n * step, 12) for n in range(int((high - low) / step + 1e-9) + 1)]


Space = dict[str, Dimension]


def read_space(source: PathLike | Mapping[str, Any]) -> Space:
    if isinstance(source, Mapping):
        entries = dict(source)
    elif Path(source).suffix.lower() in (".yaml", ".yml", ".json"):
        entries = read_settings(source)
    else:
        # A .hyper file gives a loguniform's bounds as natural logarithms.
        entries = {
            name: {
                kind: [math.exp(min(v, 700)) for v in values] if kind == "loguniform" else values
            }
            for kind, settings in read_hyper_file(source).items()
            for name, values in settings.items()
        }
    return {name: Dimension.read(name, entry) for name, entry in entries.items()}


def read_hyper_file(path: PathLike) -> dict[str, dict[str, list[Any]]]:
    """Lines of `name kind values`, as the `params_dict` of RecBole's `HyperTuning`."""
    space: dict[str, dict[str, list[Any]]] = {}
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise PaneError(f"Cannot read {path}: {error}") from error
    for number, line in enumerate(lines, 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        name, kind, text = [*line.split(maxsplit=2), "", ""][:3]
        values = parse_value(f"[{text.strip().removeprefix('[').removesuffix(']')}]")
        is_valid = isinstance(values, list) and len(values) == _N_BOUNDS.get(kind, len(values) or 1)
        if not is_valid or not (
            kind == "choice" or (kind in _N_BOUNDS and all(type(v) in (int, float) for v in values))
        ):
            raise PaneError(
                f"{path}, line {number}: expected 'name choice [a,b]' or 'name uniform low,high'."
            )
        space.setdefault(kind, {})[name] = values
    return space


def grid(space: Space) -> Iterator[dict[str, Any]]:
    options = [dimension.steps(name) for name, dimension in space.items()]
    return (dict(zip(space, values, strict=True)) for values in itertools.product(*options))
