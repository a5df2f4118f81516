"""The one rule for ids: each is known by its text, and comes back in the type that it went in."""

import re
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import count

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.extensions import ExtensionArray
from pyarrow import compute

from recbole_pane.errors import PaneError
from recbole_pane.output.text import without_spreadsheet_escape

UNKNOWN = 0  # also the number of RecBole's padding
PADDING = "[PAD]"
ID_KINDS = ("text", "int", "float")
LARGEST_EXACT_FLOAT = 2**53
_IDS_A_SCAN = 10_000  # a dictionary of all the ids costs about as much as a scan for each so many
_TEXT = pd.StringDtype("pyarrow", np.nan)
_WHOLE_NUMBER = re.compile(r"(0|-?[1-9][0-9]*)(\.0+)?")


def as_id(given: object) -> str:
    """The text of one id, which is `given` as a string, an integer or a whole float."""
    if isinstance(given, str):
        return _encodable(str(given))
    if isinstance(given, int | np.integer) and not isinstance(given, bool):
        return str(int(given))
    if isinstance(given, float | np.floating):
        number = float(given)
        if number.is_integer() and abs(number) <= LARGEST_EXACT_FLOAT:
            return str(int(number))
    raise PaneError(f"An id must be text or an exact whole number, not {reprlib.repr(given)}.")


def _encodable(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise PaneError(f"The id {reprlib.repr(text)} is not valid Unicode.") from None
    return text


def as_ids(given: object) -> list[str]:
    """The text of each id in `given`: one id, or a list, array or Series of them."""
    if isinstance(given, pa.Array | pa.ChunkedArray):
        given = given.to_pylist()
    elif getattr(given, "ndim", 2) < 2 and hasattr(given, "tolist"):
        given = given.tolist()
    if isinstance(given, Mapping | pd.DataFrame):
        raise PaneError(f"Expected one id or a list of ids, not a {type(given).__name__}.")
    if isinstance(given, Iterable) and not isinstance(given, str | bytes):
        return [as_id(each) for each in given]
    return [as_id(given)]


def typed_ids(texts: Sequence[str], kind: str) -> ExtensionArray:
    """`texts` as a pandas array of the `kind` "int" or "float" if all fit it, and else of text."""
    return for_pandas(id_array(texts, kind))


def id_array(texts: Sequence[str] | pa.Array, kind: str) -> pa.Array:
    """The same as an Arrow array, which is much quicker to make and to take a few from."""
    names = pa.array(texts, pa.large_string())
    numbers = None if kind == "text" else _whole_numbers(names, kind)
    return names if numbers is None else numbers


def for_pandas(ids: pa.Array) -> ExtensionArray:
    if pa.types.is_large_string(ids.type):
        return pd.arrays.ArrowStringArray(ids, dtype=_TEXT)
    return pd.arrays.NumpyExtensionArray(ids.to_numpy().copy())


def _whole_numbers(names: pa.Array, kind: str) -> pa.Array | None:
    has_points = compute.any(compute.match_substring(names, ".")).as_py()
    digits = compute.replace_substring_regex(names, r"\.0+$", "") if has_points else names
    for whole_type in (pa.int64(), pa.uint64()):
        # A cast refuses a number that it cannot hold exactly.
        with suppress(pa.ArrowInvalid):
            numbers = digits.cast(whole_type)
            if numbers.cast(digits.type).equals(digits):
                return numbers.cast(pa.float64()) if kind == "float" else numbers
    return None


def _respellings(text: str) -> tuple[str, ...]:
    whole = _WHOLE_NUMBER.fullmatch(text)
    return (whole[1], f"{whole[1]}.0") if whole else (without_spreadsheet_escape(text),)


class Ids:
    """Translates between a user's own ids and our numbers.

    Args:
        names: The text of each number's id. The first is padding, and matches nothing.
        kind: The type in which the ids went in: "text", "int" or "float".
    """

    def __init__(self, names: pa.Array, kind: str = "text") -> None:
        if kind not in ID_KINDS:
            raise PaneError(f"The kind of ids is {kind!r}, not one of {', '.join(ID_KINDS)}.")
        self.kind = kind
        self._given = names
        self._scans_left = len(names) // _IDS_A_SCAN

    def __len__(self) -> int:
        return len(self._given)

    @classmethod
    def of(cls, texts: Sequence[str], kind: str = "text") -> "Ids":
        """Numbers from 1 for these distinct `texts`, which went in as a `kind`."""
        return cls(pa.array([PADDING, *texts], pa.large_string()), kind)

    @classmethod
    def numbered(cls, size: int) -> "Ids":
        """`size` ids, the padding included, each of which is its own number."""
        return cls(pa.array(np.arange(size)), "int")

    @cached_property
    def text_array(self) -> pa.Array:
        """Every number's id, as text."""
        return self._given.cast(pa.large_string())

    def take(self, numbers: np.ndarray) -> "Ids":
        """The ids of `numbers`, numbered anew from 0."""
        return Ids(self._given.take(numbers), self.kind)

    def numbers_of(self, other: "Ids") -> np.ndarray:
        """For each number of `other`, that of the same id here, or UNKNOWN."""
        return np.append(UNKNOWN, self.numbers(other.text_array[1:].to_numpy(False).tolist()))

    def extended(self, other: "Ids") -> tuple["Ids", np.ndarray]:
        """These ids and then the new ones of `other`; and the number there of each of `other`."""
        numbers = self.numbers_of(other)
        new = np.flatnonzero(numbers == UNKNOWN)[1:]
        numbers[new] = len(self) + np.arange(len(new))
        return Ids(
            pa.concat_arrays([self.text_array, other.text_array.take(new)]), self.kind
        ), numbers

    @cached_property
    def _number_of(self) -> dict[str, int]:
        return dict(zip(self.text_array[1:].to_numpy(False), count(1)))

    def _dictionary_for(self, ids: Sequence[str]) -> dict[str, int]:
        """Of all the ids here or, for the first few requests, of those that `ids` may mean."""
        self._scans_left -= 1 + len(ids) // _IDS_A_SCAN * len(self)
        if self._scans_left < 0:
            return self._number_of
        wanted = [spelling for text in ids for spelling in (text, *_respellings(text))]
        is_wanted = compute.is_in(self.text_array[1:], pa.array(wanted, pa.large_string()))
        numbers = np.flatnonzero(is_wanted.to_numpy(False)) + 1
        return dict(zip(self.text_array.take(numbers).to_pylist(), numbers.tolist(), strict=True))

    @cached_property
    def array(self) -> pa.Array:
        """Every number's id, in the type that went in."""
        if self.kind == "text":
            return self.text_array
        padding = pa.array(["0"], pa.large_string())
        return id_array(pa.concat_arrays([padding, self.text_array[1:]]), self.kind)

    def numbers(self, ids: Sequence[str]) -> np.ndarray:
        """The number of each of `ids`, or UNKNOWN.

        The exact text is tried first. Then 216 and 216.0 stand for each other, and the apostrophe
        that our CSV files put before a formula is taken off. 007 is never 7.
        """
        exact = self._dictionary_for(ids).get

        def respelt(text: str) -> int:
            return next(filter(None, map(exact, _respellings(text))), UNKNOWN)

        return np.fromiter((exact(text) or respelt(text) for text in ids), np.int64)

    def names(self, numbers: np.ndarray) -> ExtensionArray:
        """The id of each of `numbers`, in the type that went in."""
        return for_pandas(self.array.take(numbers))

    def texts(self, numbers: np.ndarray) -> ExtensionArray:
        """The id of each of `numbers`, as text."""
        return for_pandas(self.text_array.take(numbers))

    def as_known(self, ids: Sequence[str]) -> tuple[np.ndarray, list[str]]:
        """The number of each of `ids`, and its text as it is spelt here if it is known."""
        numbers = self.numbers(ids)
        spelt = zip(
            numbers.tolist(), self.text_array.take(numbers).to_numpy(False), ids, strict=True
        )
        return numbers, [known if number else text for number, known, text in spelt]
