"""A table of any format, seen as named columns whose rows can be pointed to."""

from collections.abc import Callable
from functools import cache

import numpy as np
import pyarrow as pa

from recbole_pane.errors import PaneError

SKIP_HINT = "To skip and count such rows, give --skip_bad_rows."
SHAPE_HINT = "The table needs one row a rating or event, with its user and its item."


class Source:
    """An opened table.

    Args:
        label: What messages call it.
        names: The header; without one, "1", "2" and so on.
        fetch: Gives the column at a position from 0: numbers, truth values, moments, text, or
            nested values. It is asked once, and only for the columns that are looked at.
        where: Gives the place of a row, for a message.

    Attributes:
        skips_bad_rows: Whether a row that cannot be read is skipped, rather than an error.
        notes: What was skipped or assumed, for the user.
        is_bad: Which rows are to be skipped, if any are.
        rounded: The cells whose last digits a spreadsheet has lost, which are no ids.
    """

    def __init__(
        self,
        label: str,
        names: list[str],
        fetch: Callable[[int], pa.ChunkedArray],
        where: Callable[[int], str] | None = None,
    ) -> None:
        self.label = label
        self.names = names
        self._fetch = cache(fetch)
        self.where = where or (lambda row: f"{label}, row {row + 1}")
        self.has_header = True
        self.skips_bad_rows = False
        self.notes: list[str] = []
        self.is_bad: np.ndarray | None = None
        self.rounded: set[str] = set()

    def column(self, position: int, may_be_nested: bool = False) -> pa.ChunkedArray:
        """The column at `position`, which must hold plain values unless it `may_be_nested`."""
        name = self.names[position]
        try:
            column = self._fetch(position)
        except MemoryError:
            raise
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise PaneError(f"{self.label}: cannot read the column {name!r}: {error}") from error
        if pa.types.is_nested(column.type) and not may_be_nested:
            raise PaneError(f"{self.label}: {name} must hold plain values.")
        return column

    def describe(self, is_faulty: np.ndarray, column: pa.ChunkedArray, name: str, why: str) -> str:
        """A sentence on the first cell of `column`, called `name`, that `is_faulty` marks."""
        row = int(is_faulty.argmax())
        cell = column.slice(row, 1).cast(pa.string())[0].as_py()
        fault = f"{cell[:60]!r} {why}" if cell else "is missing."
        n_others = int(is_faulty.sum()) - 1
        others = f" ({n_others:,} more rows have such a fault.)" if n_others else ""
        return f"{self.where(row)}: the {name} {fault}{others}"

    def reject(self, is_faulty: np.ndarray, column: pa.ChunkedArray, name: str, why: str) -> None:
        """Stop at the rows that `is_faulty` marks, or skip them. The rest is for `describe`."""
        if not is_faulty.any():
            return
        fault = self.describe(is_faulty, column, name, why)
        self.is_bad = is_faulty if self.is_bad is None else self.is_bad | is_faulty
        if self.is_bad.all():
            raise PaneError(fault)
        self.skip(int(is_faulty.sum()), fault)

    def good(self, cells: np.ndarray) -> np.ndarray:
        """`cells`, one for each row, without those of the rows that are skipped."""
        return cells if self.is_bad is None else cells[~self.is_bad]

    def skip(self, n_rows: int, first_fault: str) -> None:
        """Note that `n_rows` are bad, or stop at the `first_fault` if none may be skipped."""
        if not self.skips_bad_rows:
            raise PaneError(f"{first_fault} {SKIP_HINT}")
        self.notes.append(f"Skipped {n_rows:,} bad rows. The first is {first_fault}")


def positions_as_names(width: int) -> list[str]:
    """The names of `width` columns that have no header."""
    return [str(position + 1) for position in range(width)]
