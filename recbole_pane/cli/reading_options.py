"""The options of every command that reads a table."""

from argparse import ArgumentParser, Namespace
from typing import Any

_OPTIONS: dict[str, dict[str, Any]] = {
    "user": {"help": "the user column: its name, or its position from 1"},
    "item": {"help": "the item column"},
    "rating": {"help": "the rating column, or none for a log of likes"},
    "time": {"help": "the time column, or none"},
    "event": {"help": "the column that holds each event's kind, or none"},
    "events": {"help": "such as purchase=like:3,hide=dislike,view=seen,share=ignore"},
    "count": {"help": "a column of plays or quantities that add weight, or none"},
    "preset": {"help": "movielens, amazon, yelp, kuairec or book-crossing"},
    "separator": {"help": "between cells, such as ';', tab or space"},
    "header": {"choices": ["yes", "no"], "help": "whether the first row names the columns"},
    "sheet": {"help": "a workbook's sheet: its name, or its position from 1"},
    "encoding": {"help": "such as cp1252 or utf-16 (default: utf-8)"},
    "decimal": {"help": "the decimal mark: a point or a comma"},
    "date_format": {"help": "such as %%d/%%m/%%Y"},
    "unrated": {"help": "a rating that means not rated, or none"},
    "like_threshold": {"type": float, "help": "the lowest rating that is a like"},
    "dislike_threshold": {"type": float, "help": "the highest rating that is a dislike"},
    "skip_bad_rows": {
        "action": "store_true",
        "default": None,
        "help": "skip and count the rows that cannot be read",
    },
}


def add_reading_options(parser: ArgumentParser) -> None:
    """Give `parser` the fields of `Layout` as options."""
    group = parser.add_argument_group("reading a table")
    for name, declaration in _OPTIONS.items():
        group.add_argument(f"--{name}", **declaration)


def reading_options(arguments: Namespace) -> dict[str, Any]:
    """The reading options that `arguments` gives, as keywords for `Layout.of`."""
    options = {name: getattr(arguments, name, None) for name in _OPTIONS}
    return {name: value for name, value in options.items() if value is not None}
