"""The small tables beside the ratings: lists of items or users, pairs, and titles."""

import os
from collections.abc import Iterable, Mapping

import pandas as pd

from recbole_pane.data.ids import as_id, as_ids
from recbole_pane.data.reading import values
from recbole_pane.data.reading.columns import Columns
from recbole_pane.data.reading.layout import Layout, Table
from recbole_pane.data.reading.names import USUAL_NAMES, is_number, plain, roles_of
from recbole_pane.data.reading.opening import within_memory
from recbole_pane.data.reading.roles import locate_pairs
from recbole_pane.data.reading.source import Source
from recbole_pane.data.reading.tables import Opener, is_held_table, is_path
from recbole_pane.errors import PaneError

IdList = Table | Iterable[object] | int | float
_HEADER_LINES = 20
_ID_NAMES = ("id",)
# Unlike "book" or "game", these are nobody's id.
_SURE_NAMES = ("item", "items", "user", "users", "username", "sku", "asin", "parentasin", "isbn")


@within_memory()
def read_items(
    given: IdList | Mapping[object, object], encoding: str | None = None
) -> pd.DataFrame:
    """A list of items as the text column item_id, with user_id if each user has their own.

    Args:
        given: A path, a table, a number, a list of ids, or a dict of users to their items. A
            string is a path, so one id that is text goes in a list.
        encoding: The encoding of a file that is not UTF-8.
    """
    if isinstance(given, Mapping):
        pairs = [(as_id(user), item) for user, items in given.items() for item in as_ids(items)]
        return pd.DataFrame(pairs, columns=["user_id", "item_id"], dtype="str")
    return _read_list(given, encoding, "item")


@within_memory()
def read_users(given: IdList, encoding: str | None = None) -> list[str]:
    """The distinct users in `given`: a file in `encoding`, a table, or a list of ids."""
    return _read_list(given, encoding, "user")["user_id"].unique().tolist()


def _read_list(given: object, encoding: str | None, role: str) -> pd.DataFrame:
    if not _is_table(given):
        return pd.DataFrame({f"{role}_id": as_ids(given)}, dtype="str")
    layout = Layout(encoding=encoding)
    source = Opener(layout, _ID_NAMES, is_list=True).open(given)
    if not source.names:
        return pd.DataFrame({f"{role}_id": []}, dtype="str")
    columns = Columns(source, layout, ())
    if role == "item":
        columns.take_named("user")
    _take_ids(columns, role)
    free = columns.free()
    if len(free) == 1 and "user" not in columns and roles_of(source.names[free[0]]) <= {role}:
        columns.take_next(role)
    columns.require(
        role, f"Give it a header that names one {role}_id, and quote an id that holds a comma."
    )
    frame = _read_ids(columns)
    is_bare = not source.has_header and is_path(given)
    if is_bare and len(frame) and _starts_with_header(source, frame[f"{role}_id"], role):
        return frame[1:].reset_index(drop=True)
    return frame


def _take_ids(columns: Columns, role: str) -> None:
    """In a table of items, "id" is the item's, and comes before a name such as "movie"."""
    columns.take_named(role, [name for name in USUAL_NAMES[role] if name.endswith("id")])
    columns.take_named(role, [role, *_ID_NAMES, *USUAL_NAMES[role]])


def _is_table(given: object) -> bool:
    if isinstance(given, list | tuple):
        is_row_or_part = (
            isinstance(each, Mapping | os.PathLike) or is_held_table(each) for each in given
        )
        return any(is_row_or_part)
    return is_path(given) or is_held_table(given)


def _starts_with_header(source: Source, lines: pd.Series, role: str) -> bool:
    """Whether the first of a single column's `lines` is its name. In doubt, the user is asked."""
    for row, line in enumerate(lines.iloc[1:_HEADER_LINES], 1):
        if _is_sure_name(line) and not _is_sure_name(lines.iloc[0]):
            raise PaneError(f"{source.where(row)}: {line!r} is a header, so it must come first.")
    first = lines.iloc[0]
    others = lines.iloc[1:]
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
    return name in (*_SURE_NAMES, *_ID_NAMES) or (name.endswith("id") and bool(roles_of(line)))


def _read_ids(columns: Columns) -> pd.DataFrame:
    source = columns.source
    roles = [role for role in ("user", "item") if role in columns]
    cells = dict(zip(roles, source.read([columns.positions[role] for role in roles]), strict=True))
    frame = pd.DataFrame({f"{role}_id": values.ids(source, cells[role], role) for role in roles})
    if source.is_bad is not None:
        frame = frame[~source.is_bad].reset_index(drop=True)
    # pandas' own conversion goes through a Python object for each row.
    texts = {name: ids.cat.categories.array.take(ids.cat.codes) for name, ids in frame.items()}
    frame = pd.DataFrame(texts, dtype="str")
    frame.attrs["id_types"] = {role: values.id_kind(cells[role]) for role in roles}
    frame.attrs["notes"] = source.notes
    return frame


@within_memory()
def read_pairs(given: Table, layout: Layout) -> pd.DataFrame:
    """The text columns user_id and item_id, in the order given.

    Its `attrs` hold "id_types", the type of the "user" and "item" ids, and "notes" on any rows
    that were skipped.

    Args:
        given: A table, or a list of (user, item).
        layout: What the user said about it.
    """
    source = Opener(layout).open(given)
    if not source.names:
        raise PaneError(f"{source.label} is empty.")
    return _read_ids(locate_pairs(source, layout))


@within_memory()
def read_titles(
    given: Table | Mapping[object, object] | pd.Series,
    encoding: str | None = None,
    title: str | int | None = None,
) -> pd.Series:
    """Titles by item id, as text. Match the ids with `Ids.numbers`, which knows 216.0 for 216.

    Args:
        given: A table, or a dict or Series of titles by id. Without a header, the id is the first
            column and the title the second.
        encoding: The encoding of a file that is not UTF-8.
        title: The column of titles: its name, or its position from 1.
    """
    if isinstance(given, Mapping | pd.Series):
        items = [as_id(item) for item, _ in given.items()]
        texts = ["" if pd.isna(text) is True else str(text) for _, text in given.items()]
        titles = pd.Series(texts, pd.Index(items, dtype="str"), dtype="str")
    else:
        titles = _titles_of_table(given, Layout(title=title, encoding=encoding))
    return titles[~titles.index.duplicated()]


def _titles_of_table(table: Table, layout: Layout) -> pd.Series:
    source = Opener(layout, _ID_NAMES, is_list=True).open(table)
    if not source.names:
        raise PaneError(f"{source.label} is empty.")
    columns = Columns(source, layout, ("title",))
    columns.take_named("title")
    _take_ids(columns, "item")
    if not columns.are_named or len(columns.free()) + len(columns.positions) == 2:
        columns.take_next("item")
        free = columns.free()
        is_only_choice = len(free) == 1 and not columns.are_named
        if is_only_choice or (free and not all(map(is_number, source.sample(free[0])))):
            columns.take_next("title")
    columns.require("item", "Give it a header that names one item_id.")
    columns.require("title")
    items, titles = source.read([columns.positions["item"], columns.positions["title"]])
    index = pd.Index(values.ids(source, items, "item").astype("str"), dtype="str")
    return pd.Series(values.as_text(titles).to_pandas().array, index, dtype="str")
