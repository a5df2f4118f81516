"""What a user can give as a table, and what they have said about it."""

import reprlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import make_dataclass
from functools import cache
from typing import Any, Protocol, Self, TypeAlias

import pandas as pd
from pydantic import ConfigDict, TypeAdapter, ValidationError
from scipy import sparse

from recbole_pane.data.reading.events import parse_events
from recbole_pane.data.reading.options import OPTIONS, Column, LayoutOptions
from recbole_pane.errors import PaneError, suggestion
from recbole_pane.output.files import PathLike

__all__ = ["Column", "Layout", "LayoutOptions", "Table"]


class ArrowStream(Protocol):
    """A table with Arrow's stream interface, such as one of Polars, PyArrow or DuckDB."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


Part: TypeAlias = PathLike | pd.DataFrame | ArrowStream
Record: TypeAlias = Mapping[str, object] | tuple[object, ...] | list[object]
Table: TypeAlias = Part | sparse.sparray | sparse.spmatrix | Sequence[Part] | Sequence[Record]


_Fields: Any = make_dataclass(
    "Fields", [(name, declared[0], None) for name, declared in OPTIONS.items()], frozen=True
)


class Layout(_Fields):
    """The options of `LayoutOptions`, checked. One that is not given is None."""

    def __init__(self, /, **options: object) -> None:
        super().__init__(**{name: _checked(name, value) for name, value in options.items()})
        if {'"', "\n", "\r", "\0"} & set(self.separator or ""):
            raise PaneError("--separator must be free of quotes and line breaks.")

    @classmethod
    def take_from(cls, options: dict[str, Any]) -> Self:
        """The layout that `options` describes, whose keys are removed from it."""
        return cls(**{name: options.pop(name) for name in OPTIONS if name in options})

    def leaves_out(self, role: str) -> bool:
        """Whether the user said that no column has this `role`."""
        return str(getattr(self, role) or "").lower() == "none"


def _checked(name: str, value: Any) -> object:
    if name not in OPTIONS:
        raise PaneError(f"There is no option {name!r}.{suggestion(name, OPTIONS)}")
    if value is None:
        return None
    if name == "events":
        parse_events(value)
        return value
    if name == "unrated" and str(value).lower() == "none":
        return "none"
    with suppress(ValidationError):
        checked = _validator(name).validate_python(value)
        # Pydantic would take True for the first column.
        if isinstance(checked, bool) or not isinstance(value, bool):
            return checked
    raise PaneError(f"--{name} is {reprlib.repr(value)}, but must be {OPTIONS[name][1]}.")


@cache
def _validator(name: str) -> TypeAdapter:
    return TypeAdapter(OPTIONS[name][0], config=ConfigDict(allow_inf_nan=False))
