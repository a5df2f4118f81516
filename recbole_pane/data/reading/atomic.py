"""RecBole's `.inter` files."""

from logging import getLogger
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import compute

from recbole_pane.data.reading import values
from recbole_pane.data.reading.delimited import SEPARATORS, Delimited
from recbole_pane.errors import PaneError
from recbole_pane.files import PathLike, atomic_file

_ROWS_AT_ONCE = 2**20


def read_interactions(path: Path, config: Any, required: list[str]) -> pd.DataFrame:
    """The `required` fields, the time, and the token and float fields that `load_col` names."""
    source = Delimited(
        path,
        config["encoding"] or "utf-8",
        (config["field_separator"], *SEPARATORS),
        2,
        lambda cells: sum(cell.lower().endswith((":token", ":float")) for cell in cells) > 1,
    )
    if not source.has_header:
        raise PaneError(
            f"{path} has no header such as 'user_id:token item_id:token rating:float'. "
            "`recbole-pane import` turns a plain file into a data set."
        )
    header = [name.lower().partition(":")[::2] for name in source.names]
    kinds = {name: kind for name, kind in header if kind in ("token", "float")}
    listed = (config["load_col"] or {}).get("inter", "*")
    fields = [
        *required,
        config["TIME_FIELD"],
        config["RATING_FIELD"],
        *(kinds if listed == "*" else listed),
    ]
    for field in required:
        if field.lower() not in kinds:
            raise PaneError(
                f"{path} has no {field!r} column; its columns are {', '.join(source.names)}. "
                "USER_ID_FIELD, ITEM_ID_FIELD and RATING_FIELD name the ones to use."
            )
    present = {
        str(field).lower(): field for field in reversed(fields) if str(field).lower() in kinds
    }
    names = [name for name in kinds if name in present]
    columns = source.read([[name for name, _ in header].index(name) for name in names])
    table = {}
    for name in names:
        field, column = present[name], columns.pop(0)
        if field == config["TIME_FIELD"]:
            table[field] = values.times(source, column, None, None)
        elif field in required[:2] or (kinds[name] == "token" and field != config["RATING_FIELD"]):
            table[field] = values.ids(source, column, field)
        else:
            table[field] = values.numbers(source, column, field)
    for note in source.notes:
        getLogger(__name__).info("%s: %s", path, note)
    return pd.DataFrame(table, copy=False)


def write_interactions(path: PathLike, frame: pd.DataFrame) -> None:
    tokens = {name: _quoted(frame[name].cat.categories) for name in frame.select_dtypes("category")}
    with atomic_file(path) as file:
        header = (f"{name}:{'token' if name in tokens else 'float'}" for name in frame)
        file.write(("\t".join(header) + "\n").encode())
        for start in range(0, len(frame), _ROWS_AT_ONCE):
            rows = frame.iloc[start : start + _ROWS_AT_ONCE]
            cells = [
                tokens[name].take(rows[name].cat.codes.to_numpy())
                if name in tokens
                else _digits(rows[name])
                for name in frame
            ]
            lines = compute.binary_join_element_wise(*cells, "\t", null_handling="replace")
            block = compute.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
            file.write(block[0].as_buffer())
            file.write(b"\n")


def _digits(column: pd.Series) -> pa.Array:
    numbers = pa.array(column.to_numpy(), from_pandas=True)
    # Arrow writes a large float, such as a time in milliseconds, with an exponent.
    is_whole = ((column % 1 == 0) & (column.abs() < 2**62)).all()
    return (numbers.cast(pa.int64(), safe=False) if is_whole else numbers).cast(pa.string())


def _quoted(names: pd.Index) -> pa.Array:
    plain = pa.array(names.to_numpy(dtype=object), pa.string())
    doubled = compute.replace_substring(plain, '"', '""')
    quoted = compute.binary_join_element_wise('"', doubled, '"', "")
    return compute.if_else(compute.match_substring_regex(plain, '["\t]'), quoted, plain)
