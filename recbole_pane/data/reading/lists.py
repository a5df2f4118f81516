"""The small files beside the ratings: titles, and lists of items."""

import csv
from pathlib import Path

import pandas as pd

from recbole_pane.data.reading.layout import Layout, is_usual_name
from recbole_pane.data.reading.ratings import read_text_columns
from recbole_pane.data.reading.source import opened_as_text
from recbole_pane.files import PathLike


def read_titles(path: PathLike, encoding: str | None, title: str | None) -> pd.Series:
    """Titles by item id. Without a header, the id is the first column and the title the second."""
    layout = Layout(title=title, encoding=encoding or "utf-8")
    items, titles = read_text_columns(path, layout, ["item", "title"])
    return titles.set_axis(items)[~items.duplicated().to_numpy()]


def read_id_list(path: PathLike, encoding: str | None) -> list[str]:
    """One id a line, perhaps quoted, and perhaps under a header."""
    with opened_as_text(Path(path), encoding or "utf-8") as file:
        lines = [line.strip() for line in file.read().removeprefix("\ufeff").split("\n")]
    ids = [
        next(csv.reader([line]))[0] if line[0] == line[-1] == '"' else line
        for line in lines
        if line
    ]
    return ids[1:] if ids and is_usual_name(ids[0], "item") else ids
