"""What the commands on a model file share."""

import sys
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import recbole_pane
from recbole_pane.cli.arguments import chosen
from recbole_pane.output.files import Kind, check_writable
from recbole_pane.serving.options import Form, options_of

if TYPE_CHECKING:
    import pandas as pd


class _AddQuota(Action):
    def __call__(
        self, parser: ArgumentParser, arguments: Namespace, text: Any, flag: Any = None
    ) -> None:
        column, _, most = text.rpartition("=")
        if not (column and most.strip().isdecimal()):
            parser.error(f"--{self.dest} is {text!r}, but must look like brand=2.")
        quotas = getattr(arguments, self.dest) or {}
        if column in quotas:
            parser.error(f"--{self.dest} is given twice for {column!r}.")
        setattr(arguments, self.dest, quotas | {column: int(most)})


_INPUTS = ("model", "history", "pairs", "titles", "allow", "deny", "candidates")
_ARGUMENTS: dict[Form, dict[str, Any]] = {
    Form.SWITCH: {"action": "store_true", "default": None},
    Form.NUMBER: {"type": float},
    Form.RATINGS: {"metavar": "FILE"},
    Form.PAIRS: {"type": Path, "metavar": "FILE"},
    Form.ITEMS: {"type": Path, "metavar": "FILE"},
    Form.TITLES: {"metavar": "FILE"},
    Form.COUNT: {"type": int, "metavar": "N"},
    Form.CONDITIONS: {"action": "append", "metavar": "CONDITION"},
    Form.QUOTAS: {"action": _AddQuota, "metavar": "COLUMN=N"},
}


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model file")
    parser.add_argument("--device", help="cpu or cuda (default: a GPU, if there is one)")
    add_plugins(parser)


def add_plugins(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--plugin",
        action="append",
        metavar="MODULE",
        help="a module to import first, which defines a scorer or a term of your own",
    )


def add_length(parser: ArgumentParser) -> None:
    parser.add_argument("-k", type=int, default=10, help="the length of a list (default: 10)")


def add_request_options(parser: ArgumentParser, *declarations: type) -> None:
    for name, option in options_of(*declarations).items():
        form = {"choices": option.choices} if option.choices else _ARGUMENTS[option.form]
        parser.add_argument(f"--{option.flag or name}", dest=name, help=option.help, **form)
        if option.form is Form.TITLES:
            add_title(parser)


def add_title(parser: ArgumentParser) -> None:
    parser.add_argument("--title", help="the items' title column: a name, or a position from 1")


def request_options(arguments: Namespace, *declarations: type) -> dict[str, Any]:
    """Those of `add_request_options` that were given, as keywords."""
    return chosen(arguments, *options_of(*declarations), "title")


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
