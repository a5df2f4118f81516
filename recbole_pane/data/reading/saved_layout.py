"""What a model keeps of how its file was read, to read later files alike."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal, Self, TypeAlias

from pydantic import BaseModel, Field, ValidationError

from recbole_pane.data.reading.layout import Layout
from recbole_pane.data.reading.options import ROLES
from recbole_pane.errors import PaneError

TableKind = Literal["ratings", "words", "events", "likes"]
Remembered: TypeAlias = Mapping[str, object] | None  # a `SavedLayout`, as a model file stores it


class SavedLayout(BaseModel, frozen=True):
    """How a table was read. Each part applies to a later table only where that leaves a doubt.

    Attributes:
        kind: What the table held.
        header: Its columns' names.
        columns: The name of each role's column.
        column_options: What the user said about columns, which holds for the same header.
        unrated: The rating that meant "not rated", or "none" if 0 or −1 was a real one.
        events: The rule of each kind of event.
        flags: The kinds of event that were 0/1 columns.
        encoding: The encoding, for text that is not UTF-8.
        decimal: The decimal mark, for a number such as 1,234.
        date_format: The layout of dates, for dates that fit it.
        date_order: The order of day, month and year, for a date such as 01/02/2024.
    """

    kind: TableKind | None = None
    header: list[str] = []
    columns: dict[str, str] = {}
    column_options: dict[str, str] = {}
    unrated: float | Literal["none"] | None = None
    events: dict[str, str] = {}
    flags: list[str] = []
    encoding: str | None = None
    decimal: str | None = Field(default=None, pattern="^[.,]$")
    date_format: str | None = None
    date_order: str | None = None

    @classmethod
    def of(cls, stored: Remembered) -> Self:
        """The layout that a model file `stored` as JSON, or an empty one."""
        try:
            return cls.model_validate(dict(stored or {}))
        except (ValidationError, TypeError, ValueError) as error:
            raise PaneError("The model's record of how its file was read is damaged.") from error

    def for_header(self, layout: Layout, header: list[str]) -> Layout:
        """`layout`, with the remembered column options if it has none and `header` is the same."""
        if not self.column_options or header != self.header or column_options(layout):
            return layout
        return replace(layout, **self.column_options)


def column_options(layout: Layout) -> dict[str, str]:
    """What `layout` says about columns."""
    options = {role: getattr(layout, role) for role in ROLES}
    return {role: str(given) for role, given in options.items() if given is not None}
