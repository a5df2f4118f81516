"""Which column of a table has which role."""

from collections.abc import Sequence

from recbole_pane.data.reading.header import is_numbered_header
from recbole_pane.data.reading.layout import Column, Layout
from recbole_pane.data.reading.names import USUAL_NAMES, is_index_name, plain
from recbole_pane.data.reading.source import Source
from recbole_pane.errors import PaneError, suggestion


class Columns:
    """The roles of a table's columns, as they are found.

    Args:
        source: The table.
        layout: What the user said. The columns that it gives for `roles` are taken at once.
        roles: The roles that the reader has a use for.

    Attributes:
        positions: Each role's column, from 0.
        are_named: Whether the columns have names to go by.
    """

    def __init__(self, source: Source, layout: Layout, roles: Sequence[str]) -> None:
        self.source = source
        self.layout = layout
        self.positions: dict[str, int] = {}
        self.are_named = source.has_header and not is_numbered_header(source.names or ["?"])
        for role in roles:
            given = getattr(layout, role)
            if given is not None and not layout.leaves_out(role):
                self._take_given(role, given)

    def __contains__(self, role: str) -> bool:
        return role in self.positions

    def name(self, role: str) -> str:
        """The name of the column that has `role`."""
        return self.source.names[self.positions[role]]

    def sample(self, role: str) -> list[str]:
        """Some cells of the column that has `role`."""
        return self.source.sample(self.positions[role])

    def is_open(self, role: str) -> bool:
        """Whether `role` has no column yet, and the user has not ruled one out."""
        return role not in self and not self.layout.leaves_out(role)

    def free(self) -> list[int]:
        """The columns that have no role yet, but for a saved index."""
        return [
            position
            for position, name in enumerate(self.source.names)
            if position not in self.positions.values() and not is_index_name(name)
        ]

    def find(self, role: str, names: Sequence[str] | None = None) -> int | None:
        """The free column with the first of `names`, by default the usual ones of `role`."""
        free = {position: plain(self.source.names[position]) for position in self.free()}
        for name in USUAL_NAMES[role] if names is None else map(plain, names):
            matches = [position for position in free if free[position] == name]
            if matches:
                return self._only(role, matches)
        return None

    def take_named(self, role: str, names: Sequence[str] | None = None) -> None:
        """Give an open `role` the column that `find` finds for `names`, if there is one."""
        position = self.find(role, names) if self.is_open(role) else None
        if position is not None:
            self.positions[role] = position

    def take_next(self, role: str) -> None:
        """Give an open `role` the first free column, if there is one."""
        if self.is_open(role) and self.free():
            self.positions[role] = self.free()[0]

    def require(self, role: str, advice: str | None = None) -> None:
        """Stop if `role` has no column, with `advice` in place of the usual one."""
        if role not in self:
            advice = advice or f"Give the name or position of the {role} column as --{role}."
            raise PaneError(f"{self.source.label} has no {role} column. {self.listing()} {advice}")

    def listing(self) -> str:
        """A sentence that says which columns there are."""
        if not self.source.has_header:
            return f"It has no header, and {len(self.source.names)} columns."
        return f"Its columns are {', '.join(repr(name[:60]) for name in self.source.names[:30])}."

    def describe(self, position: int) -> str:
        """What to call the column at `position`."""
        return (
            repr(self.source.names[position][:60]) if self.are_named else f"column {position + 1}"
        )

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
