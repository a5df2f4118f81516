"""Which column of a table has which role."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

import pyarrow as pa

from recbole_pane.data.reading.header import is_numbered_header
from recbole_pane.data.reading.layout import Column, Layout
from recbole_pane.data.reading.looks import filled
from recbole_pane.data.reading.names import USUAL_NAMES, is_index_name, plain, roles_of
from recbole_pane.data.reading.saved_layout import Remembered, SavedLayout
from recbole_pane.data.reading.tables import open_table
from recbole_pane.errors import PaneError, suggestion


class Columns:
    """A table, opened, and the roles of its columns as they are found.

    Args:
        table: What the user gave.
        layout: What they said about it.
        remembered: How a model's own file was read.
        is_list: Whether it is a list or a table of items, which may have a single column.

    Attributes:
        positions: Each role's column, from 0.
        flags: The 0/1 columns that each stand for a kind of event, by that kind.
        are_named: Whether the columns have names to go by.
    """

    def __init__(
        self, table: object, layout: Layout, remembered: Remembered, is_list: bool = False
    ) -> None:
        self.layout = layout
        self.saved = SavedLayout.of(remembered)
        self.source = source = open_table(table, layout, self.saved, is_list)
        self.positions: dict[str, int] = {}
        self.flags: dict[str, int] = {}
        self.are_named = source.has_header and not is_numbered_header(source.names or ["?"])

    def __contains__(self, role: str) -> bool:
        return role in self.positions

    def __getitem__(self, role: str) -> pa.ChunkedArray:
        return self.source.column(self.positions[role])

    def name(self, role: str) -> str:
        """The name of the column that has `role`."""
        return self.source.names[self.positions[role]]

    def is_open(self, role: str) -> bool:
        """Whether `role` has no column yet, and the user has not ruled one out."""
        return role not in self and not self.layout.leaves_out(role)

    def free(self) -> dict[int, str]:
        """The names of the columns that have no role yet, but for a saved index, by position."""
        taken = {*self.positions.values(), *self.flags.values()}
        names = enumerate(self.source.names)
        return {place: name for place, name in names if not (place in taken or is_index_name(name))}

    def cells(self, position: int) -> pa.ChunkedArray:
        """The column at `position`, to judge it by. One that cannot be read has no cells."""
        with suppress(PaneError):
            return self.source.column(position)
        return pa.chunked_array([], pa.string())

    def find(self, role: str, names: Sequence[str] | None = None) -> int | None:
        """The free column with the first of `names`, by default the usual ones of `role`."""
        free = {position: plain(name) for position, name in self.free().items()}
        for name in USUAL_NAMES[role] if names is None else map(plain, names):
            matches = [position for position in free if free[position] == name]
            if matches:
                return self._only(role, matches)
        return None

    def take_given(self, *roles: str) -> None:
        """Give `roles` the columns that the user gave for them. An empty table is an error."""
        if not self.source.names:
            raise PaneError(f"{self.source.label} is empty.")
        for role in roles:
            given = getattr(self.layout, role)
            if given is not None and not self.layout.leaves_out(role):
                self._take_given(role, given)

    def take_remembered(self, role: str) -> None:
        """Give `role` the name that it had for the model, unless a new usual one is there."""
        name = self.saved.columns.get(role)
        if name is None or not self.is_open(role) or roles_of(name) - {role, "title"}:
            return
        usual = self.find(role)
        if usual is None or self.source.names[usual] in self.saved.header:
            self.take_named(role, [name])

    def take_named(self, role: str, names: Sequence[str] | None = None) -> None:
        """Give an open `role` the column that `find` finds for `names`, if there is one."""
        position = self.find(role, names) if self.is_open(role) else None
        if position is not None:
            self.positions[role] = position

    def take_next(self, role: str) -> None:
        """Give an open `role` the first free column, if there is one."""
        if self.is_open(role) and self.free():
            self.positions[role] = min(self.free())

    def require(self, role: str, advice: str = "") -> None:
        """Stop if `role` has no column, with `advice` in place of the usual one."""
        if role not in self:
            advice = advice or f"Give its name or position as --{role}."
            raise PaneError(f"{self.source.label} has no {role} column. {self.listing()} {advice}")

    def ask(self, position: int, what: str, advice: str) -> NoReturn:
        """Stop at the column at `position`, which might hold `what`, with `advice`."""
        examples = filled(self.cells(position)).unique()[:3].cast(pa.string()).to_pylist()
        listed = ", ".join(repr(cell[:30]) for cell in examples)
        raise PaneError(
            f"{self.source.label}: {self.describe(position)} ({listed}) might hold {what}. {advice}"
        )

    def listing(self) -> str:
        """A sentence that says which columns there are."""
        if not self.source.has_header:
            return f"It has no header, and {len(self.source.names)} columns."
        return f"Its columns are {', '.join(repr(name[:60]) for name in self.source.names[:30])}."

    def describe(self, position: int) -> str:
        """What to call the column at `position`."""
        name = self.source.names[position]
        return repr(name[:60]) if self.are_named else f"column {position + 1}"

    def _take_given(self, role: str, given: Column) -> None:
        names = self.source.names
        text = str(given)
        if text.isdecimal():
            matches = [position for position in range(len(names)) if str(position + 1) == text]
        else:
            matches = [position for position, name in enumerate(names) if name == text]
            matches = matches or [p for p, name in enumerate(names) if plain(name) == plain(text)]
        if not matches:
            raise PaneError(
                f"{self.source.label} has no column {given!r}.{suggestion(text, names)} "
                f"{self.listing()} Give a name, or a position from 1, as --{role}."
            )
        position = self._only(role, matches)
        for other, taken in self.positions.items():
            if taken == position:
                raise PaneError(f"--{other} and --{role} name the same column.")
        self.positions[role] = position

    def _only(self, role: str, matches: list[int]) -> int:
        if len(matches) > 1:
            raise PaneError(
                f"{self.source.label} has {len(matches)} columns named "
                f"{self.source.names[matches[0]]!r}. Give the position of one as --{role}."
            )
        return matches[0]
