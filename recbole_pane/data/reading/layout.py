"""What a user can give as a table, and what they can say about it."""

import math
import reprlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any, Literal, NoReturn, Protocol, Self, TypeAlias, TypedDict

import pandas as pd
from scipy import sparse

from recbole_pane.data.reading.events import EventRules, parse_events
from recbole_pane.errors import PaneError, suggestion
from recbole_pane.output.files import PathLike


class ArrowStream(Protocol):
    """A table with Arrow's stream interface, such as one of Polars, PyArrow or DuckDB."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Part: TypeAlias = PathLike | pd.DataFrame | ArrowStream
Record: TypeAlias = Mapping[str, object] | tuple[object, ...] | list[object]
Table: TypeAlias = Part | sparse.sparray | sparse.spmatrix | Sequence[Part] | Sequence[Record]
Column: TypeAlias = str | int

ROLES = ("user", "item", "rating", "event", "count", "time", "title")
PRESETS: dict[str, dict[str, Any]] = {
    "movielens": {"like_threshold": 3.5},
    "amazon": {"like_threshold": 3.5},
    "yelp": {"like_threshold": 3.5},
    "kuairec": {"like_threshold": 2.0},
    "book-crossing": {"like_threshold": 7.0, "unrated": 0.0},
}
_ANSWERS = {"yes": True, "true": True, "no": False, "false": False}


class LayoutOptions(TypedDict, total=False):
    """The fields of `Layout`, as keywords."""

    user: Column | None
    item: Column | None
    rating: Column | None
    time: Column | None
    title: Column | None
    preset: str | None
    separator: str | None
    encoding: str | None
    decimal: str | None
    date_format: str | None
    unrated: float | Literal["none"] | None
    like_threshold: float | None
    dislike_threshold: float | None
    events: EventRules | None
    event: Column | None
    count: Column | None
    skip_bad_rows: bool
    sheet: str | int | None
    header: bool | None


@dataclass(frozen=True)
class Layout:
    """How to read a table. A column goes by its name or its position from 1, or is "none".

    Args:
        user: The column of users.
        item: The column of items.
        rating: The column of ratings. With "none", every row is a like.
        time: The column of times.
        title: The column of titles, in a table of items.
        preset: A well-known data set, whose thresholds fill the gaps.
        separator: What stands between cells, or "tab" or "space".
        encoding: The text's encoding, if it is not UTF-8.
        decimal: The decimal mark, "." or ",".
        date_format: The layout of dates, as for `strptime`.
        unrated: A rating that means "not rated", or "none" if every value is a rating.
        like_threshold: The lowest rating that is a like.
        dislike_threshold: The highest rating that is a dislike.
        events: What each kind of event means: like, dislike, seen or ignore, perhaps with a
            weight, as in {"purchase": "like:3"} or "purchase=like:3,view=seen".
        event: The column that holds each event's kind.
        count: A column of amounts, such as plays, that give a row more weight.
        skip_bad_rows: Whether to skip and count the rows that cannot be read.
        sheet: A workbook's sheet, by name or position from 1.
        header: Whether the first row names the columns.
    """

    user: Column | None = None
    item: Column | None = None
    rating: Column | None = None
    time: Column | None = None
    title: Column | None = None
    preset: str | None = None
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    unrated: float | Literal["none"] | None = None
    like_threshold: float | None = None
    dislike_threshold: float | None = None
    events: EventRules | None = None
    event: Column | None = None
    count: Column | None = None
    skip_bad_rows: bool = False
    sheet: str | int | None = None
    header: bool | None = None

    def __post_init__(self) -> None:
        for name in (*ROLES, "sheet"):
            value = getattr(self, name)
            if isinstance(value, bool) or not isinstance(value, str | Integral | None):
                self._refuse(name, "a name, or a position from 1")
        for name in ("preset", "separator", "encoding", "decimal", "date_format"):
            if not isinstance(getattr(self, name), str | None):
                self._refuse(name, "text")
        if self.preset not in (None, *PRESETS):
            self._refuse("preset", f"one of {', '.join(PRESETS)}")
        if self.decimal not in (None, ".", ","):
            self._refuse("decimal", "a point or a comma")
        if {'"', "\n", "\r", "\0"} & set(self.separator or ""):
            self._refuse("separator", "free of quotes and line breaks")
        for name in ("unrated", "like_threshold", "dislike_threshold"):
            object.__setattr__(self, name, self._number(name))
        for name in ("skip_bad_rows", "header"):
            object.__setattr__(self, name, self._answer(name))
        if self.events is not None:
            parse_events(self.events)

    def _refuse(self, name: str, expected: str) -> NoReturn:
        raise PaneError(f"--{name} is {reprlib.repr(getattr(self, name))}, but must be {expected}.")

    def _number(self, name: str) -> float | str | None:
        value = getattr(self, name)
        if value is None:
            return None
        if name == "unrated" and str(value).lower() == "none":
            return "none"
        if isinstance(value, str | Real) and not isinstance(value, bool):
            with suppress(ValueError, OverflowError):
                if math.isfinite(float(value)):
                    return float(value)
        self._refuse(name, "a number")

    def _answer(self, name: str) -> bool | None:
        value = getattr(self, name)
        if value is None:
            return None
        if str(value).lower() not in _ANSWERS:
            self._refuse(name, "true or false")
        return _ANSWERS[str(value).lower()]

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """The layout that `options` describes. An unknown keyword is an error."""
        known = [field.name for field in fields(cls)]
        for name in options:
            if name not in known:
                raise PaneError(f"There is no option {name!r}.{suggestion(str(name), known)}")
        return cls(**{name: value for name, value in options.items() if value is not None})

    @classmethod
    def take_from(cls, options: dict[str, Any]) -> Self:
        """The layout that `options` describes, whose keys are removed from it."""
        names = [field.name for field in fields(cls) if field.name in options]
        return cls.of({name: options.pop(name) for name in names})

    def leaves_out(self, role: str) -> bool:
        """Whether the user said that no column has this `role`."""
        given = getattr(self, role)
        return isinstance(given, str) and given.lower() == "none"

    def with_preset(self, implied: str | None) -> Self:
        """This layout, its gaps filled by its own preset or else by the `implied` one."""
        preset = self.preset or implied
        values = PRESETS.get(preset or "", {})
        gaps = {name: value for name, value in values.items() if getattr(self, name) is None}
        return replace(self, preset=preset, **gaps)
