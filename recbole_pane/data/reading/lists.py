"""The small tables beside the ratings: lists of items or users, and pairs."""

import os
import re
from collections.abc import Iterable, Mapping

import pandas as pd
import pyarrow as pa
from pandas.api.extensions import ExtensionArray

from recbole_pane.data.ids import UNKNOWN, Ids, as_id, as_ids, for_pandas
from recbole_pane.data.reading import looks, values
from recbole_pane.data.reading.columns import Columns
from recbole_pane.data.reading.layout import Layout, Table
from recbole_pane.data.reading.names import is_id_name, is_name_of_people, plain, roles_of
from recbole_pane.data.reading.roles import take_pair_by_position
from recbole_pane.data.reading.saved_layout import Remembered
from recbole_pane.data.reading.tables import is_held_table, is_path
from recbole_pane.errors import PaneError
from recbole_pane.system.endings import refusal_without_memory

IdList = Table | Iterable[object] | int | float
_HEADER_LINES = 20
# Unlike "book" or "game", these are nobody's id.
_SURE_NAMES = ("item", "items", "user", "users", "username", "sku", "asin", "parentasin", "isbn")
_SECOND_IDS = ("username", "sku", "asin", "parentasin", "isbn")  # beside which "id" may be meant
_OF_ITEMS = re.compile("price|cost|stock|year|rank|position|genre|categor|brand|reason|availab")


@refusal_without_memory()
def read_items(
    given: IdList | Mapping[object, object],
    encoding: str | None = None,
    remembered: Remembered = None,
    known_users: Ids | None = None,
) -> pd.DataFrame:
    """A list of items as the text column item_id, with user_id if each user has their own.

    Args:
        given: A path, a table, a number, a list of ids, or a dict of users to their items. A
            string is a path, so one id that is text goes in a list.
        encoding: The encoding of a file that is not UTF-8.
        remembered: How a model's own file was read, for the names of its columns.
        known_users: The model's users, by which a column of them shows under any name.
    """
    if isinstance(given, Mapping):
        pairs = [(as_id(user), item) for user, items in given.items() for item in as_ids(items)]
        return pd.DataFrame(pairs, columns=["user_id", "item_id"], dtype="str")
    return _read_list(given, "item", encoding, remembered, known_users)


@refusal_without_memory()
def read_users(
    given: IdList, encoding: str | None = None, remembered: Remembered = None
) -> list[str]:
    """The distinct users in `given`. The other arguments are those of `read_items`."""
    return _read_list(given, "user", encoding, remembered, None)["user_id"].unique().tolist()


def _read_list(
    given: object, role: str, encoding: str | None, remembered: Remembered, known_users: Ids | None
) -> pd.DataFrame:
    if not _is_table(given):
        return pd.DataFrame({f"{role}_id": as_ids(given)}, dtype="str")
    columns = Columns(given, Layout(encoding=encoding), remembered, is_list=True)
    if not columns.source.names:
        return pd.DataFrame({f"{role}_id": []}, dtype="str")
    take_ids(columns, role)
    if role == "item":
        take_ids(columns, "user", may_be_id=False)
    names = list(columns.free().values())
    if len(names) == 1 and not columns.positions and roles_of(names[0]) <= {role}:
        columns.take_next(role)
    advice = f"Give it a header that names one {role}_id, and quote an id that holds a comma."
    columns.require(role, advice)
    _ask_about_row_numbers(columns, role)
    if "user" not in columns:
        _ask_about_users(columns, known_users)
    frame = _read_ids(columns)
    is_bare = not columns.source.has_header and is_path(given)
    if is_bare and len(frame) and _starts_with_header(columns, frame[f"{role}_id"], role):
        return frame[1:].reset_index(drop=True)
    return frame


def take_ids(columns: Columns, role: str, may_be_id: bool = True) -> None:
    """Find the `role`'s ids in `columns`: by the name that the model saved, or by a usual name.

    A bare "id" may number the rows, so it serves only if it `may_be_id` and nothing else is named.
    Where two columns could be meant, the user is asked.
    """
    columns.take_remembered(role)
    columns.take_named(role, [f"{role}_id", role])
    free = columns.free()
    named = [position for position, name in free.items() if roles_of(name) == {role}]
    # These more often describe an item than name it, so they come last.
    named = [position for position in named if not plain(free[position]).startswith("artist")]
    rivals = [position for position in named if plain(free[position]).endswith("id")] or named
    if may_be_id and all(plain(free[position]) in _SECOND_IDS for position in rivals):
        rivals += [position for position, name in free.items() if plain(name) == "id"]
    if columns.is_open(role) and len(rivals) > 1:
        raise PaneError(
            f"{columns.source.label}: {' and '.join(map(columns.describe, rivals[:2]))} may each "
            f"hold the {role}s' ids. Head the one that does {role}_id."
        )
    columns.take_named(role, [free[position] for position in rivals])
    columns.take_named(role)


def _ask_about_row_numbers(columns: Columns, role: str) -> None:
    has_others = len(columns.source.names) > 1
    is_catalogue = role == "item" and columns.find("title") is not None
    is_bare = plain(columns.name(role)) == "id"
    if is_bare and has_others and not is_catalogue and looks.counts_rows(columns[role]):
        advice = f"Head the column of {role}s {role}_id."
        columns.ask(columns.positions[role], "the rows' numbers", advice)


def _ask_about_users(columns: Columns, known_users: Ids | None) -> None:
    """To pass over a column of users would give everyone the items of all."""
    for position, name in columns.free().items():
        if plain(name) == "id" or roles_of(name) or _OF_ITEMS.search(plain(name)):
            continue
        cells = values.as_text(looks.filled(columns.cells(position))).unique().to_pylist()
        are_known = known_users is not None and (known_users.numbers(cells) != UNKNOWN).any()
        if are_known or is_id_name(name) or is_name_of_people(name):
            advice = "If each user has their own list, head it user_id. If not, leave it out."
            columns.ask(position, "users", advice)


def _is_table(given: object) -> bool:
    if isinstance(given, list | tuple):
        return any(isinstance(each, Mapping | os.PathLike) or is_held_table(each) for each in given)
    return is_path(given) or is_held_table(given)


def _starts_with_header(columns: Columns, lines: pd.Series, role: str) -> bool:
    """Whether the first of a single column's `lines` is its name. In doubt, the user is asked."""
    source = columns.source
    for row, line in enumerate(lines.iloc[1:_HEADER_LINES], 1):
        if _is_sure_name(line) and not _is_sure_name(lines.iloc[0]):
            raise PaneError(f"{source.where(row)}: {line!r} is a header, so it must come first.")
    first = lines.iloc[0]
    others = lines.iloc[1:]
    if first == columns.saved.columns.get(role):
        return True
    roles = roles_of(first) & {"user", "item"}
    is_sure = _is_sure_name(first)
    if is_sure and roles - {role}:
        raise PaneError(f"{source.label} is headed {first!r}, but must list {role}s.")
    if is_sure or (role in roles and len(others) and others.str.contains(r"\d").all()):
        return True
    # pandas heads a list that has no name with 0.
    if role in roles or (first == "0" and len(others)):
        raise PaneError(
            f"{source.where(0)}: {first!r} may be an id or a header. Start the file with the line "
            f"{role}_id: above it if it is an id, and in its place if not."
        )
    return False


def _is_sure_name(line: str) -> bool:
    name = plain(line)
    return name in (*_SURE_NAMES, "id") or (name.endswith("id") and bool(roles_of(line)))


def id_texts(columns: Columns, role: str) -> ExtensionArray:
    """The ids in the column that has `role`, as text."""
    return for_pandas(values.ids(columns.source, columns[role], role).cast(pa.large_string()))


def _read_ids(columns: Columns) -> pd.DataFrame:
    source = columns.source
    roles = [role for role in ("user", "item") if role in columns]
    ids = {f"{role}_id": id_texts(columns, role) for role in roles}
    frame = pd.DataFrame(ids)
    if source.is_bad is not None:
        frame = frame[~source.is_bad].reset_index(drop=True)
    frame.attrs["id_types"] = {role: values.id_kind(columns[role]) for role in roles}
    frame.attrs["notes"] = source.notes
    return frame


@refusal_without_memory()
def read_pairs(given: Table, layout: Layout, remembered: Remembered = None) -> pd.DataFrame:
    """The text columns user_id and item_id, in the order given.

    Its `attrs` hold "id_types", the type of the "user" and "item" ids, and "notes" on any rows
    that were skipped.

    Args:
        given: A table, or a list of (user, item).
        layout: What the user said about it.
        remembered: How a model's own file was read, for the names of its columns.
    """
    columns = Columns(given, layout, remembered)
    columns.take_given("user", "item")
    if not columns.are_named:
        take_pair_by_position(columns)
    for role in ("user", "item"):
        columns.take_remembered(role)
        columns.take_named(role)
        columns.require(role)
    return _read_ids(columns)
