"""A table of any format, seen as named columns whose rows can be pointed to."""

from abc import ABC, abstractmethod

import numpy as np
import pyarrow as pa

from recbole_pane.errors import PaneError

SAMPLE_ROWS = 200
SKIP_HINT = "To skip and count such rows, give --skip_bad_rows."
SHAPE_HINT = "The table needs one row a rating or event, with its user and its item."


class Source(ABC):
    """An opened table.

    Args:
        label: What messages call it.
        skips_bad_rows: Whether a row that cannot be read is skipped, rather than an error.

    Attributes:
        names: The header; without one, "1", "2" and so on.
        notes: What was skipped or assumed, for the user.
        is_bad: Which of the rows that were read are to be skipped, if any are.
    """

    def __init__(self, label: str, skips_bad_rows: bool = False) -> None:
        self.label = label
        self.skips_bad_rows = skips_bad_rows
        self.names: list[str] = []
        self.has_header = True
        self.notes: list[str] = []
        self.is_bad: np.ndarray | None = None

    @abstractmethod
    def read(self, positions: list[int]) -> list[pa.ChunkedArray]:
        """The columns at `positions`, which count from 0."""

    @abstractmethod
    def sample(self, position: int) -> list[str]:
        """Some of the first filled cells of the column at `position`, as text."""

    def where(self, row: int) -> str:
        """The place of a `row` of the columns that were read, for a message."""
        return f"{self.label}, row {row + 1}"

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
        if not self.skips_bad_rows:
            raise PaneError(f"{fault} {SKIP_HINT}")
        self.notes.append(f"Skipped {is_faulty.sum():,} bad rows. The first is {fault}")


def positions_as_names(width: int) -> list[str]:
    """The names of `width` columns that have no header."""
    return [str(position + 1) for position in range(width)]
