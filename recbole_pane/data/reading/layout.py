"""What a user can say about a file, and which of its columns is which."""

import re
from dataclasses import dataclass, fields, replace
from numbers import Real
from pathlib import Path
from typing import Any, Self, TypeAlias

import pandas as pd

from recbole_pane.data.reading.delimited import SEPARATORS, Delimited
from recbole_pane.data.reading.records import Frame, JsonLines, Parquet
from recbole_pane.data.reading.source import Source, opened
from recbole_pane.data.reading.values import word_value
from recbole_pane.errors import PaneError, suggestion
from recbole_pane.files import PathLike

Table: TypeAlias = PathLike | pd.DataFrame

# In order of preference, and without case, spaces or punctuation.
USUAL_NAMES = {
    "user": (
        "userid user uid reviewerid customerid customer memberid member visitorid accountid "
        "username reviewer"
    ),
    "item": (
        "itemid item iid movieid movie productid product parentasin asin businessid business "
        "videoid video bookid isbn book songid song trackid track animeid gameid game articleid "
        "recipeid sku title"
    ),
    "rating": (
        "rating ratings overall stars star starrating bookrating watchratio score rate feedback "
        "liked like vote label preference sentiment"
    ),
    "time": (
        "timestamp unixreviewtime datetime date time ts ratedat createdat reviewdate ratingdate "
        "eventtime"
    ),
    "title": "title movietitle booktitle itemtitle productname itemname name",
}
PRESETS: dict[str, dict[str, Any]] = {
    "movielens": {"like_threshold": 3.5},
    "amazon": {"like_threshold": 3.5},
    "yelp": {"like_threshold": 3.5},
    "kuairec": {"like_threshold": 2.0},
    "book-crossing": {"like_threshold": 7.0, "unrated": 0.0},
}
# Amazon's 2018 files put the item, of ten characters, before the reviewer; its others do not.
_AMAZON_ITEM_FIRST = re.compile(r"[B\d][A-Z\d]{9} A[A-Z\d]{9,}")
_PRESET_OF_COLUMN = {"bookrating": "book-crossing", "watchratio": "kuairec"}


@dataclass(frozen=True)
class Layout:
    """Columns go by name, or by position from 1. `time` may be "none"."""

    user: str | int | None = None
    item: str | int | None = None
    rating: str | int | None = None
    time: str | int | None = None
    title: str | int | None = None
    preset: str | None = None
    separator: str | None = None
    encoding: str = "utf-8"
    decimal: str | None = None
    date_format: str | None = None
    unrated: float | None = None
    like_threshold: float | None = None
    dislike_threshold: float | None = None

    def __post_init__(self) -> None:
        if self.preset is not None and self.preset not in PRESETS:
            raise PaneError(f"preset is {self.preset!r}, but must be one of {', '.join(PRESETS)}.")
        if self.decimal not in (None, ".", ","):
            raise PaneError(f"decimal is {self.decimal!r}, but must be a point or a comma.")
        for name in ("unrated", "like_threshold", "dislike_threshold"):
            if not isinstance(value := getattr(self, name), Real | None):
                raise PaneError(f"{name} is {value!r}, but must be a number.")

    @classmethod
    def take_from(cls, options: dict[str, Any]) -> Self:
        given = {f.name: options.pop(f.name) for f in fields(cls) if f.name in options}
        return cls(**{name: value for name, value in given.items() if value is not None})

    def with_preset(self, source: Source, rating_column: int | None) -> Self:
        """The preset's values fill the gaps. Two data sets give theirs away by a column's name."""
        column = "" if rating_column is None else _plain(source.names[rating_column])
        preset = self.preset or _PRESET_OF_COLUMN.get(column)
        gaps = {k: v for k, v in PRESETS.get(preset or "", {}).items() if getattr(self, k) is None}
        return replace(self, preset=preset, **gaps)


def _plain(name: str) -> str:
    return re.sub(r":(token|float)\w*$|[\W_]", "", name.casefold())


def is_usual_name(name: str, role: str) -> bool:
    return _plain(name) in USUAL_NAMES[role].split()


def _find(names: list[str], role: str, layout: Layout) -> list[int]:
    plain, given = [_plain(name) for name in names], getattr(layout, role)
    if isinstance(given, str) and not given.isdigit() and given in names:
        return [position for position, name in enumerate(names) if name == given]
    is_named = isinstance(given, str) and not given.isdigit()
    for wanted in [_plain(given)] if is_named else USUAL_NAMES[role].split():
        if wanted and wanted in plain:
            return [position for position, name in enumerate(plain) if name == wanted]
    return []


def open_table(table: Table, layout: Layout, roles: list[str]) -> Source:
    if isinstance(table, pd.DataFrame):
        return Frame(table)
    path = Path(table)
    with opened(path) as file:
        start = file.read(256)
    if start.startswith(b"PAR1"):
        return Parquet(path)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise PaneError(f"{path} is a workbook or an archive. Save the sheet as CSV.")
    if {".json", ".jsonl", ".ndjson"} & {
        *map(str.lower, path.suffixes)
    } or start.lstrip().startswith(b'{"'):
        return JsonLines(path, layout.encoding)
    named = {"tab": "\t", "\\t": "\t", "space": " "}
    separators = (
        (named.get(layout.separator, layout.separator),) if layout.separator else SEPARATORS
    )

    def is_header(cells: list[str]) -> bool:
        # A row of data may hold a word such as "like" or "user", but hardly two without a digit.
        found = {position for role in {*roles, "time"} for position in _find(cells, role, layout)}
        return len([p for p in found if word_value(cells[p]) is None or len(found) > 2]) >= min(
            2, len(roles)
        )

    return Delimited(path, layout.encoding, separators, len(roles), is_header)


def locate_columns(
    source: Source, layout: Layout, roles: list[str], optional: list[str]
) -> dict[str, int]:
    """The position of each role's column."""
    roles = roles + [
        role
        for role in optional
        if str(getattr(layout, role)).lower() != "none" or getattr(layout, role) is None
    ]
    found = {
        role: int(given) - 1 for role in roles if str(given := getattr(layout, role)).isdigit()
    }
    if not source.has_header:
        found = _by_position(source, layout, roles, found)
    for role in (role for role in roles if role not in found):
        matches, given = _find(source.names, role, layout), getattr(layout, role)
        if len(matches) > 1:
            raise PaneError(
                f"{source.label} has {len(matches)} columns named {source.names[matches[0]]!r}. "
                f"Give the position of one as --{role}."
            )
        if matches and (given or matches[0] not in found.values()):
            found[role] = matches[0]
        elif given or role not in optional:
            what = (
                f"column {given!r}.{suggestion(given, source.names)}"
                if given
                else f"{role} column."
            )
            raise PaneError(
                f"{source.label} has no {what} Its columns are "
                f"{', '.join(map(repr, source.names[:30]))}. "
                f"Give the name or position of the {role} column as --{role}."
            )
    if len({*found.values()}) < len(found) or not all(
        0 <= p < len(source.names) for p in found.values()
    ):
        asked = ", ".join(f"{role} = {position + 1}" for role, position in found.items())
        raise PaneError(
            f"{source.label} has {len(source.names)} columns, which cannot serve as {asked}."
        )
    return {role: found[role] for role in roles if role in found}


def _by_position(
    source: Source, layout: Layout, roles: list[str], given: dict[str, int]
) -> dict[str, int]:
    """Without a header, the roles take the free columns in order."""
    free = [position for position in range(len(source.names)) if position not in given.values()]
    unnamed = [role for role in roles if getattr(layout, role) is None]
    found = given | dict(zip(unnamed, free, strict=False))
    if not isinstance(source, Delimited):
        return found
    first = dict(enumerate(source.first_row))
    if (
        "rating" in found
        and re.fullmatch(r"\D+", cell := first.get(found["rating"], ""))
        and word_value(cell) is None
        and not re.search(r"\d", "".join(first.values()))
    ):
        source.skip_first_row()
        return given
    if not given and _AMAZON_ITEM_FIRST.fullmatch(" ".join(source.first_row[:2])):
        if layout.preset == "amazon":
            found["user"], found["item"] = found["item"], found["user"]
        else:
            source.notes.append(
                "Amazon's item ids seem to come first. If so, give --preset=amazon."
            )
    return found
