"""What the commands on a model file share."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import recbole_pane
from recbole_pane.cli.arguments import chosen
from recbole_pane.output.files import Kind, check_writable

if TYPE_CHECKING:
    import pandas as pd

_INPUTS = ("model", "history", "pairs", "items", "allow", "deny", "candidates")


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model file")
    parser.add_argument("--device", help="cpu or cuda (default: a GPU, if there is one)")


def add_length(parser: ArgumentParser) -> None:
    parser.add_argument("-k", type=int, default=10, help="the length of a list (default: 10)")


def add_rule_options(parser: ArgumentParser) -> None:
    parser.add_argument("--gamma", type=float, help="how much a likely dislike lowers a score")
    parser.add_argument("--delta", type=float, help="filter items from this dislike probability up")


def add_titles(parser: ArgumentParser) -> None:
    parser.add_argument("--items", metavar="FILE", help="a file of item ids and titles")
    parser.add_argument("--title", help="its title column: a name, or a position from 1")


def add_output(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--output", metavar="FILE", help=".csv, .tsv, .jsonl or .parquet (default: the terminal)"
    )
    parser.add_argument("--format", choices=["table", "csv", "tsv", "jsonl", "parquet"])
    parser.add_argument(
        "--raw", action="store_true", help="in CSV, leave cells that look like formulas as they are"
    )


def load_recommender(arguments: Namespace) -> "recbole_pane.Recommender":
    return recbole_pane.Recommender.load(arguments.model, arguments.device)


def inputs_of(arguments: Namespace) -> list[object]:
    return list(chosen(arguments, *_INPUTS).values())


def check_output(path: str, kind: Kind | None, *inputs: object) -> None:
    from recbole_pane.data.reading.tables import input_paths

    check_writable(path, input_paths(inputs), kind=kind)


def emit(arguments: Namespace, answer: Callable[[], Iterable["pd.DataFrame"]]) -> None:
    """Write the tables of `answer`, which is called only once the output has been checked."""
    from recbole_pane.output.tables import format_of, save_tables, write_tables

    if arguments.output is None:
        write_tables(answer(), sys.stdout.buffer, arguments.format or "table", arguments.raw)
        sys.stdout.buffer.flush()
        return
    check_output(arguments.output, None, *inputs_of(arguments))
    kind = arguments.format or format_of(arguments.output)
    save_tables(answer(), arguments.output, kind, arguments.raw)
