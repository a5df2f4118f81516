"""The commands that make a model, or say what it is."""

import json
import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import recbole_pane
from recbole_pane.cli.arguments import (
    add_command,
    add_settings_options,
    chosen,
    config_files,
    free_settings,
)
from recbole_pane.cli.reading_options import add_reading_options, reading_options
from recbole_pane.cli.serving_options import (
    add_length,
    add_model,
    add_plugins,
    add_request_options,
    add_title,
    check_output,
    load_recommender,
    request_options,
)
from recbole_pane.output.text import for_terminal
from recbole_pane.serving.options import EvaluateOptions

_OF_WORKERS = {
    "nproc": "the processes on this machine",
    "world_size": "those on all the machines",
    "group_offset": "the number of this machine's first process",
    "ip": "the first machine's address",
    "port": "a free port there",
}

_OF_ITEMS = ("items", "features", "title")


def import_file(arguments: Namespace) -> None:
    """Turn a file of ratings or events into a RecBole data set."""
    account = recbole_pane.import_ratings(
        arguments.file, arguments.name, arguments.data_path, **reading_options(arguments)
    )
    print(*map(for_terminal, account), sep="\n")


def fit(arguments: Namespace) -> None:
    """Train a model on all of a file's ratings or events, and save it."""
    check_output(arguments.output, "model", arguments.file, arguments.items)
    settings = free_settings(arguments.settings) | reading_options(arguments)
    fitted = recbole_pane.fit(
        arguments.file,
        arguments.output,
        config_files(arguments),
        settings,
        model=arguments.model_name,
        **chosen(arguments, *_OF_ITEMS),
    )
    if fitted is not None:
        logging.getLogger(__package__).info("Wrote %s", for_terminal(arguments.output))


def update(arguments: Namespace) -> None:
    """Add new ratings, users and items to a model, or remove users, with no whole new fit."""
    old = load_recommender(arguments)
    new = old.update(
        arguments.file,
        arguments.output,
        forget=arguments.forget,
        model=arguments.model_name,
        **chosen(arguments, *_OF_ITEMS, *_OF_WORKERS),
        **reading_options(arguments),
    )
    if new is not old:
        logging.getLogger(__package__).info("Wrote %s", for_terminal(arguments.output))


def evaluate(arguments: Namespace) -> None:
    """Test a model on later ratings, beside popularity and recent popularity."""
    if arguments.result_file is not None:
        check_output(arguments.result_file, "evaluation", arguments.model, arguments.file)
    result = load_recommender(arguments).evaluate(
        arguments.file,
        arguments.k,
        result_file=arguments.result_file,
        **request_options(arguments, EvaluateOptions),
        **reading_options(arguments),
    )
    print(result)


def info(arguments: Namespace) -> None:
    """Show a model's settings, data, date, version and validation figures."""
    import yaml

    from recbole_pane.output.results import without_nan
    from recbole_pane.serving.contents import describe, read_for_serving

    facts: dict[str, Any] = {**describe(read_for_serving(arguments.model))}
    if arguments.json:
        print(json.dumps(without_nan(facts), indent=2))
        return
    text = yaml.safe_dump(facts, sort_keys=False, allow_unicode=True, default_flow_style=None)
    print(*map(for_terminal, text.splitlines()), sep="\n")


def export(arguments: Namespace) -> None:
    """Write the user and item vectors, for a nearest-neighbour index."""
    check_output(arguments.output, "vectors", arguments.model)
    recbole_pane.Recommender.load(arguments.model, "cpu").export(arguments.output)


def _add_items(parser: ArgumentParser) -> None:
    parser.add_argument("--items", metavar="FILE", help="the catalogue: a row for each item")
    parser.add_argument(
        "--features",
        nargs="+",
        action="extend",
        metavar="COLUMN",
        help="its columns that describe an item (default: text, categories and vectors)",
    )
    add_title(parser)


def add_to(commands: Any) -> None:
    parser = add_command(commands, "import", import_file)
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("--name", required=True, help="the data set's name")
    parser.add_argument(
        "--data_path", default="dataset", help="its parent folder (default: dataset)"
    )
    add_reading_options(parser)

    parser = add_command(commands, "fit", fit, logging.INFO)
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("--output", required=True, metavar="MODEL")
    parser.add_argument(
        "--model",
        dest="model_name",
        default="PANEGNN",
        metavar="NAME",
        help="a model's name, or my_module.MyModel (default: PANEGNN)",
    )
    _add_items(parser)
    add_settings_options(parser)
    add_reading_options(parser)

    parser = add_command(commands, "update", update, logging.INFO)
    add_model(parser)
    parser.add_argument("file", nargs="?", metavar="FILE", help="new ratings or events")
    parser.add_argument("--output", required=True, metavar="NEW", help="may be MODEL itself")
    parser.add_argument("--forget", type=Path, metavar="FILE", help="users to remove, one a line")
    _add_items(parser)
    parser.add_argument(
        "--model", dest="model_name", metavar="NAME", help="my_module.MyModel, if it is your own"
    )
    for name, meaning in _OF_WORKERS.items():
        parser.add_argument(f"--{name}", help=meaning)
    add_reading_options(parser)

    parser = add_command(commands, "evaluate", evaluate)
    add_model(parser)
    parser.add_argument("file", metavar="FILE", help="ratings or events that came later")
    add_length(parser)
    add_request_options(parser, EvaluateOptions)
    parser.add_argument("--result_file", metavar="JSON")
    add_reading_options(parser)

    parser = add_command(commands, "info", info)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--json", action="store_true", help="print JSON, and not YAML")

    parser = add_command(commands, "export", export)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--output", required=True, metavar="NPZ")
    add_plugins(parser)
