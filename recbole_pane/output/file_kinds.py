"""Tells by its content whether a file is of a kind that we write, and so may be replaced."""

import json
import re
import zipfile
from pathlib import Path
from typing import Literal

Kind = Literal["model", "vectors", "result", "table", "picture"]

DESCRIPTIONS: dict[Kind, str] = {
    "model": "a model file",
    "vectors": "a file of exported vectors",
    "result": "a JSON result",
    "table": "a table of results",
    "picture": "a picture",
}

_HEAD_BYTES = 2**22
_MODEL = re.compile(rb"PK\x03\x04.{26}manifest\.npy", re.DOTALL)
_PICTURE = re.compile(rb"\x89PNG|%PDF-|(<\?xml[^>]*>\s*)?(<!DOCTYPE svg|<svg)")
_RESULT_KEYS = {"test_result", "versions"}
_SEPARATOR = re.compile(r"[,;\t]| {2,}")
# Neither a setting (`name: value`) nor a column of an atomic file (`name:type`) matches.
_COLUMN_NAME = re.compile(r"[^\W\d][\w@.-]*")
_ID_COLUMNS = {"user", "item", "item_id", "itemid", "movie", "movieid", "event", "title"}
_PREDICTIONS = ["user_id", "item_id", "rating"]


def kind_of(path: Path) -> Kind | None:
    """The kind of the regular file at `path`; None for any other, or one that cannot be read."""
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        if is_model(head):
            return "model"
        if _PICTURE.match(head):
            return "picture"
        if head.startswith(b"PK\x03\x04"):
            with zipfile.ZipFile(path) as archive:
                return "vectors" if "item_ids.npy" in archive.namelist() else None
        if _RESULT_KEYS.intersection(_json_keys(head)):
            return "result"
        return "table" if _is_our_table(_columns(path, head)) else None
    except (OSError, ValueError, RecursionError, NotImplementedError, zipfile.BadZipFile):
        return None


def is_model(head: bytes) -> bool:
    """Whether a file whose first 64 or more bytes are `head` is a model file, whole or not."""
    return bool(_MODEL.match(head))


def _json_keys(text: bytes) -> list[str]:
    try:
        value = json.loads(text)
    except ValueError:
        return []
    return list(value) if isinstance(value, dict) else []


def _columns(path: Path, head: bytes) -> list[str]:
    if head.startswith(b"PAR1"):
        from pyarrow import parquet

        return parquet.read_schema(path).names
    line = head.partition(b"\n")[0]
    if line.startswith(b"{"):
        # A config file may be one line of JSON too, but it has no ids.
        keys = _json_keys(line)
        return keys if "item_id" in keys else []
    return _SEPARATOR.split(line.decode("utf-8-sig").strip())


def _is_our_table(columns: list[str]) -> bool:
    """Ours have a header. Ratings under any header but that of our predictions are a user's."""
    has_ratings = "rating" in map(str.lower, columns)
    if has_ratings:
        return columns == _PREDICTIONS
    # A log of events, a list of items or a table of titles has ids, and no score.
    if _ID_COLUMNS.intersection(map(str.lower, columns)) and "score" not in columns:
        return False
    return bool(columns) and all(map(_COLUMN_NAME.fullmatch, columns))
