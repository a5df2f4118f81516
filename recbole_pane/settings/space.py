"""Search spaces, from YAML or from RecBole's .hyper files."""

import itertools
import math
import os
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recbole_pane.errors import PaneError
from recbole_pane.output.files import PathLike
from recbole_pane.settings.parsing import parse_value, read_settings

_N_BOUNDS = {"uniform": 2, "loguniform": 2, "quniform": 3}
_MOST_STEPS = 10_000


def is_number(value: object) -> bool:
    """Whether `value` is a finite number, and not a truth value."""
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def axis_labels(values: Iterable[object]) -> list[str]:
    """The distinct `values` as text, in the order of an axis: numbers rising, then the rest."""
    values = list(values)
    numbers = sorted(value for value in values if isinstance(value, int | float))
    others = sorted(str(value) for value in values if not isinstance(value, int | float))
    return list(dict.fromkeys([*map(str, numbers), *others]))


@dataclass(frozen=True)
class Dimension:
    """The values that one setting may take."""

    kind: str  # choice, uniform, loguniform or quniform
    values: list[Any]  # the options of a choice; else low, high and, for quniform, the step

    @classmethod
    def read(cls, name: str, entry: object) -> "Dimension":
        """The setting `name`, from an `entry` of the form `[a, b]` or `{kind: [...]}`."""
        kind: object = "choice"
        values = entry
        if isinstance(entry, Mapping) and len(entry) == 1:
            [(kind, values)] = entry.items()
        given = f"The space gives {name} as {reprlib.repr(entry)}"
        if kind not in ("choice", *_N_BOUNDS) or not isinstance(values, list | tuple) or not values:
            raise PaneError(
                f"{given}, but it must be a list of options, or one of "
                "{uniform: [low, high]}, {loguniform: [low, high]} and "
                "{quniform: [low, high, step]}."
            )
        if kind == "choice":
            return cls("choice", list(values))
        return cls._read_range(given, str(kind), list(values))

    @classmethod
    def _read_range(cls, given: str, kind: str, bounds: list[Any]) -> "Dimension":
        n_bounds = _N_BOUNDS[kind]
        if not all(map(is_number, bounds)) or len(bounds) != n_bounds or bounds[0] >= bounds[1]:
            raise PaneError(f"{given}, but {kind} needs {n_bounds} numbers, with low below high.")
        if kind == "loguniform" and bounds[0] <= 0:
            raise PaneError(f"{given}, but a logarithmic bound must be above 0.")
        if kind != "quniform":
            return cls(kind, [float(bound) for bound in bounds])
        low, high, step = bounds
        if step <= 0 or (high - low) / step > _MOST_STEPS:
            raise PaneError(
                f"{given}, but a step must be above 0, and make at most {_MOST_STEPS:,} steps."
            )
        if all(bound == int(bound) for bound in bounds):
            return cls(kind, [int(bound) for bound in bounds])
        return cls(kind, bounds)

    @property
    def extremes(self) -> list[Any]:
        return self.values if self.kind == "choice" else self.values[:2]

    def contains(self, name: str, value: Any) -> bool:
        """Whether the setting `name` may take `value`."""
        if self.kind in ("uniform", "loguniform"):
            return is_number(value) and self.values[0] <= value <= self.values[1]
        return value in self.steps(name)

    def steps(self, name: str) -> list[Any]:
        """Every value that the setting `name` may take."""
        if self.kind == "choice":
            return self.values
        if self.kind != "quniform":
            raise PaneError(f"A grid needs lists of options, but {name} is {self.kind}.")
        low, high, step = self.values
        return [round(low + n * step, 12) for n in range(int((high - low) / step + 1e-9) + 1)]


Space = dict[str, Dimension]


def read_space(source: PathLike | Mapping[str, Any]) -> Space:
    """The space in `source`: a YAML or .hyper file, or a dict in the YAML's form."""
    if isinstance(source, Mapping):
        entries = dict(source)
    elif not isinstance(source, str | os.PathLike):
        raise PaneError("--space must be a file's name, or a dict of settings.")
    elif Path(source).suffix.lower() in (".yaml", ".yml", ".json"):
        entries = read_settings(source)
    else:
        entries = _hyper_entries(source)
    return {name: Dimension.read(name, entry) for name, entry in entries.items()}


def _hyper_entries(path: PathLike) -> dict[str, Any]:
    entries = {}
    for kind, settings in read_hyper_file(path).items():
        for name, values in settings.items():
            if kind == "loguniform":
                # The file gives natural logarithms.
                values = [math.exp(min(value, 700)) for value in values]
            entries[name] = {kind: values}
    return entries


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
        if not _is_hyper_line(kind, values):
            raise PaneError(
                f"{path}, line {number}: expected 'name choice [a,b]' or 'name uniform low,high'."
            )
        space.setdefault(kind, {})[name] = values
    return space


def _is_hyper_line(kind: str, values: object) -> bool:
    if not isinstance(values, list) or not values:
        return False
    if kind == "choice":
        return True
    return len(values) == _N_BOUNDS.get(kind) and all(map(is_number, values))


def grid(space: Space) -> Iterator[dict[str, Any]]:
    """Every point of `space`."""
    options = [dimension.steps(name) for name, dimension in space.items()]
    return (dict(zip(space, values, strict=True)) for values in itertools.product(*options))
