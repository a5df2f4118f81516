"""The options of every command that reads a table."""

from argparse import ArgumentParser, Namespace
from typing import Any

from recbole_pane.cli.arguments import chosen
from recbole_pane.data.reading.options import OPTIONS

# A command that takes a table of items has --title beside that option.
_NAMES = [name for name in OPTIONS if name != "title"]


def add_reading_options(parser: ArgumentParser) -> None:
    """Give `parser` the reader's options. Their values stay text until `Layout` checks them."""
    group = parser.add_argument_group("reading a table")
    for name in _NAMES:
        action = "store_true" if name == "skip_bad_rows" else "store"
        help_text = OPTIONS[name][1].replace("%", "%%")
        group.add_argument(f"--{name}", action=action, default=None, help=help_text)


def reading_options(arguments: Namespace) -> dict[str, Any]:
    """The reading options that `arguments` gives, as keywords for `Layout`."""
    return chosen(arguments, *_NAMES)
