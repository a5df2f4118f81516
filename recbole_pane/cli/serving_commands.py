"""The engineer's commands: from a file of ratings to recommendations."""

import logging
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from typing import Any

import recbole_pane
from recbole_pane.cli.arguments import (
    add_command,
    add_settings_options,
    chosen,
    config_files,
    free_settings,
)
from recbole_pane.files import check_writable
from recbole_pane.text import for_terminal

_LAYOUT: dict[str, dict[str, Any]] = {
    "user": {"help": "the user column: its name, or its position from 1"},
    "item": {"help": "the item column"},
    "rating": {"help": "the rating column"},
    "time": {"help": "the time column, or none"},
    "preset": {"help": "movielens, amazon, yelp, kuairec or book-crossing"},
    "separator": {"help": "between cells, such as ';', tab or space"},
    "encoding": {"help": "such as cp1252 or utf-16 (default: utf-8)"},
    "decimal": {"help": "the decimal mark: a point or a comma"},
    "date_format": {"help": "such as %%d/%%m/%%Y"},
    "unrated": {"type": float, "help": "a rating that means not rated"},
    "like_threshold": {"type": float, "help": "the lowest rating that is a like"},
    "dislike_threshold": {"type": float, "help": "the highest rating that is a dislike"},
}


def import_file(arguments: Namespace) -> None:
    """Turn a file of ratings into a RecBole data set."""
    account = recbole_pane.import_ratings(
        arguments.file, arguments.name, arguments.data_path, **chosen(arguments, *_LAYOUT)
    )
    print(*map(for_terminal, account), sep="\n")


def fit(arguments: Namespace) -> None:
    """Train a model on all of a file's ratings, and save it."""
    settings = free_settings(arguments.settings) | chosen(arguments, *_LAYOUT)
    recbole_pane.fit(
        arguments.file,
        arguments.output,
        config_files(arguments),
        settings,
        model=arguments.model_name,
    )


def recommend(arguments: Namespace) -> None:
    """List the best unrated items for some users, all users, or new users."""
    from recbole_pane.data.reading.lists import read_id_list

    lists = {
        name: read_id_list(path, arguments.encoding)
        for name, path in chosen(arguments, "allow", "deny").items()
    }
    options = chosen(arguments, "history", "strict", "gamma", "delta", "unknown", *_LAYOUT)
    recommender = recbole_pane.Recommender.load(arguments.model, arguments.device)
    _emit(
        arguments,
        recommender.stream(
            arguments.users, arguments.k, titles=_titles(arguments), **lists, **options
        ),
    )


def explain(arguments: Namespace) -> None:
    """Say why an item is shown to a user, or filtered."""
    from recbole_pane.serving.output import aligned

    recommender = recbole_pane.Recommender.load(arguments.model, arguments.device)
    why = recommender.explain(
        arguments.user,
        arguments.item,
        arguments.k,
        titles=_titles(arguments),
        **chosen(arguments, "gamma", "delta"),
    )
    if arguments.picture:
        check_writable(arguments.picture, arguments.model, arguments.items)
        why.draw(arguments.picture)
    print(for_terminal(f"For user {why.user}, item {why.item['item_id'][0]} is {why.verdict}."))
    sections = {
        "The item": why.item,
        "Likes that support it": why.support,
        "Dislikes that weigh against it": why.against,
    }
    for heading, table in sections.items():
        print(f"\n{heading}:", *(aligned([table]) if len(table) else ["none"]), sep="\n")


def export(arguments: Namespace) -> None:
    """Write the user and item vectors, for a nearest-neighbour index."""
    check_writable(arguments.output, arguments.model)
    recbole_pane.Recommender.load(arguments.model, "cpu").export(arguments.output)


def predict(arguments: Namespace) -> None:
    """Predict ratings with an IGMC model, for unseen users, items and data sets too."""
    predictor = recbole_pane.RatingPredictor.load(arguments.model, arguments.device)
    options = chosen(arguments, "history", "extend", "scale", "calibrate", "picture", *_LAYOUT)
    _emit(arguments, (predictor.predict(pairs, **options) for pairs in [arguments.pairs]))


def _titles(arguments: Namespace) -> Any:
    from recbole_pane.data.reading.lists import read_titles

    return arguments.items and read_titles(arguments.items, arguments.encoding, arguments.title)


def _emit(arguments: Namespace, tables: Iterable[Any]) -> None:
    from recbole_pane.serving.output import format_of, save_tables, write_tables

    if arguments.output is None:
        write_tables(tables, sys.stdout.buffer, arguments.format or "table", arguments.raw)
        sys.stdout.buffer.flush()
        return
    check_writable(
        arguments.output,
        *chosen(arguments, "model", "history", "pairs", "items", "allow", "deny").values(),
    )
    save_tables(
        tables, arguments.output, arguments.format or format_of(arguments.output), arguments.raw
    )


def _add_layout(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("how to read the ratings, where it is not plain")
    for name, details in _LAYOUT.items():
        group.add_argument(f"--{name}", **details)


def _add_model(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model file")
    parser.add_argument("--device", help="cpu or cuda (default: a GPU, if there is one)")


def _add_ranking(parser: ArgumentParser) -> None:
    _add_model(parser)
    parser.add_argument("-k", type=int, default=10, help="the length of a list (default: 10)")
    parser.add_argument("--gamma", type=float, help="how much a likely dislike lowers a score")
    parser.add_argument("--delta", type=float, help="filter items from this dislike probability up")
    parser.add_argument("--items", metavar="FILE", help="a file of item ids and titles")
    parser.add_argument("--title", help="its title column: a name, or a position from 1")


def _add_output(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--output", metavar="FILE", help=".csv, .tsv, .jsonl or .parquet (default: the terminal)"
    )
    parser.add_argument("--format", choices=["table", "csv", "tsv", "jsonl", "parquet"])
    parser.add_argument(
        "--raw", action="store_true", help="in CSV, leave cells that look like formulas as they are"
    )
    _add_layout(parser)


def add_to(commands: Any) -> None:
    parser = add_command(commands, "import", import_file)
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("--name", required=True, help="the data set's name")
    parser.add_argument(
        "--data_path", default="dataset", help="its parent folder (default: dataset)"
    )
    _add_layout(parser)

    parser = add_command(commands, "fit", fit, logging.INFO)
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("--output", required=True, metavar="MODEL")
    parser.add_argument(
        "--model", dest="model_name", default="PANEGNN", choices=["PANEGNN", "IGMC"]
    )
    add_settings_options(parser)
    _add_layout(parser)

    parser = add_command(commands, "recommend", recommend)
    _add_ranking(parser)
    whom = parser.add_mutually_exclusive_group(required=True)
    whom.add_argument(
        "--users",
        nargs="+",
        action="extend",
        metavar="ID",
        help="write an id that begins with a dash as --users=-id",
    )
    whom.add_argument("--all-users", "--all_users", action="store_true")
    whom.add_argument(
        "--history", metavar="FILE", help="ratings of new users, or new ratings of known ones"
    )
    parser.add_argument("--strict", action="store_true", help="leave filtered items out")
    parser.add_argument("--allow", metavar="FILE", help="only these items, one id a line")
    parser.add_argument("--deny", metavar="FILE", help="never these items, one id a line")
    parser.add_argument(
        "--unknown", choices=["error", "popular"], help="what an unknown user gets (default: error)"
    )
    _add_output(parser)

    parser = add_command(commands, "explain", explain)
    _add_ranking(parser)
    parser.add_argument("--user", required=True, metavar="ID")
    parser.add_argument("--item", metavar="ID", help="default: the first recommendation")
    parser.add_argument(
        "--picture", "--output", metavar="FILE", help="draw the user as .png, .svg or .pdf"
    )
    parser.add_argument("--encoding", **_LAYOUT["encoding"])

    parser = add_command(commands, "export", export)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--output", required=True, metavar="NPZ")

    parser = add_command(commands, "predict", predict)
    _add_model(parser)
    parser.add_argument(
        "--pairs", required=True, metavar="FILE", help="the users and items to predict"
    )
    parser.add_argument(
        "--history", metavar="FILE", help="known ratings (default: those trained on)"
    )
    parser.add_argument(
        "--extend", action="store_true", help="add the history to the ratings trained on"
    )
    parser.add_argument(
        "--uncalibrated",
        dest="calibrate",
        action="store_false",
        help="do not rescale the output to suit the history",
    )
    parser.add_argument(
        "--scale", nargs=2, type=float, metavar=("LOW", "HIGH"), help="of the history's ratings"
    )
    parser.add_argument(
        "--picture", metavar="FILE", help="draw the subgraphs of the extreme predictions"
    )
    _add_output(parser)
