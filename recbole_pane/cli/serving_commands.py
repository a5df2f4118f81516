"""The commands that ask a model for answers."""

import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import recbole_pane
from recbole_pane.cli.arguments import add_command, chosen
from recbole_pane.cli.reading_options import add_reading_options, reading_options
from recbole_pane.cli.serving_options import (
    add_length,
    add_model,
    add_output,
    add_request_options,
    check_output,
    emit,
    inputs_of,
    load_recommender,
    request_options,
)
from recbole_pane.errors import PaneError
from recbole_pane.serving.options import (
    ExplainOptions,
    HistoryOptions,
    PredictOptions,
    RecommendOptions,
    SimilarOptions,
    options_of,
)

if TYPE_CHECKING:
    import pandas as pd

_OF_RANKING = tuple(options_of(PredictOptions))
_OF_IGMC = ("extend", "scale", "uncalibrated", "picture")
_ENCODING_HELP = "of the files, such as cp1252 (default: utf-8)"


def recommend(arguments: Namespace) -> None:
    """List the best unrated items for some users, all users, or new users."""
    emit(arguments, lambda: _lists(arguments))


def _lists(arguments: Namespace) -> Iterator["pd.DataFrame"]:
    from recbole_pane.serving.checks import checked_options
    from recbole_pane.serving.columns import as_frame
    from recbole_pane.serving.request import Request

    if arguments.all_users and arguments.history is not None:
        raise PaneError("Give --all-users or a --history, which names its own users.")
    given = request_options(arguments, RecommendOptions) | reading_options(arguments)
    options = checked_options(given, RecommendOptions)
    model = load_recommender(arguments).model
    request = Request(
        model, arguments.users, arguments.k, options, may_be_for_all=arguments.all_users
    )
    return map(as_frame, request.blocks())


def similar(arguments: Namespace) -> None:
    """List the items that are most like some others."""
    options = request_options(arguments, SimilarOptions) | chosen(arguments, "encoding")
    emit(
        arguments,
        lambda: [load_recommender(arguments).similar(arguments.to, arguments.k, **options)],
    )


def predict(arguments: Namespace) -> None:
    """Score given pairs of a user and an item, or with IGMC predict their ratings."""
    emit(arguments, lambda: [_predictions(arguments)])


def _predictions(arguments: Namespace) -> "pd.DataFrame":
    from recbole_pane.serving.contents import predicts_ratings, read_for_serving
    from recbole_pane.system.machine import choose_device

    device = choose_device(arguments.device)
    contents = read_for_serving(arguments.model)
    is_igmc = predicts_ratings(contents)
    for name in chosen(arguments, *(_OF_RANKING if is_igmc else _OF_IGMC)):
        raise PaneError(f"--{name} has no effect on the model {contents['config']['model']}.")
    options = chosen(arguments, "history", *_OF_RANKING, *_OF_IGMC) | reading_options(arguments)
    if not is_igmc:
        return recbole_pane.Recommender(contents, device).predict(arguments.pairs, **options)
    if arguments.picture is not None:
        check_output(arguments.picture, "picture", *inputs_of(arguments))
    options["calibrate"] = not options.pop("uncalibrated", False)
    return recbole_pane.RatingPredictor(contents, device).predict(arguments.pairs, **options)


def explain(arguments: Namespace) -> None:
    """Say why an item is shown to a user, or filtered."""
    if arguments.picture is not None:
        check_output(arguments.picture, "picture", *inputs_of(arguments))
    options = request_options(arguments, ExplainOptions) | chosen(arguments, "encoding")
    recommender = load_recommender(arguments)
    why = recommender.explain(arguments.user, arguments.item, arguments.k, **options)
    if arguments.picture is not None:
        why.draw(arguments.picture)
    print(why)


def serve(arguments: Namespace) -> None:
    """Answer requests over HTTP, and take up the model file whenever it is replaced."""
    try:
        from recbole_pane.serving.http.server import run_server
    except ModuleNotFoundError as error:
        raise PaneError(
            f"serve needs {error.name}. Install the serve extra: pip install '.[serve]' in a clone."
        ) from error
    run_server(arguments.model, arguments.host, arguments.port, arguments.device)


def add_to(commands: Any) -> None:
    _add_recommend_options(add_command(commands, "recommend", recommend))
    _add_predict_options(add_command(commands, "predict", predict))

    parser = add_command(commands, "similar", similar)
    add_model(parser)
    parser.add_argument("--to", required=True, nargs="+", action="extend", metavar="ID")
    add_length(parser)
    add_request_options(parser, SimilarOptions)
    parser.add_argument("--encoding", help=_ENCODING_HELP)
    add_output(parser)

    parser = add_command(commands, "explain", explain)
    add_model(parser)
    parser.add_argument("--user", required=True, metavar="ID")
    parser.add_argument("--item", metavar="ID", help="default: the first recommendation")
    parser.add_argument(
        "--picture", "--output", metavar="FILE", help="draw the user as .png, .svg or .pdf"
    )
    add_length(parser)
    add_request_options(parser, ExplainOptions)
    parser.add_argument("--encoding", help=_ENCODING_HELP)

    parser = add_command(commands, "serve", serve, logging.INFO)
    add_model(parser)
    parser.add_argument("--host", default="127.0.0.1", help="default: this machine alone")
    parser.add_argument("--port", type=int, default=8000, help="default: 8000; 0 takes a free one")


def _add_recommend_options(parser: ArgumentParser) -> None:
    add_model(parser)
    whom = parser.add_mutually_exclusive_group()
    whom.add_argument(
        "--users",
        nargs="+",
        action="extend",
        metavar="ID",
        help="write an id that begins with a dash as --users=-id",
    )
    whom.add_argument("--all-users", "--all_users", action="store_true")
    add_length(parser)
    add_request_options(parser, RecommendOptions)
    add_output(parser)
    add_reading_options(parser)


def _add_predict_options(parser: ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument(
        "--pairs", required=True, metavar="FILE", help="the users and items to predict"
    )
    add_request_options(parser, HistoryOptions, PredictOptions)
    igmc = parser.add_argument_group("IGMC")
    for name, meaning in (
        ("extend", "add the history to the ratings trained on"),
        ("uncalibrated", "do not rescale the output to suit the history"),
    ):
        igmc.add_argument(f"--{name}", action="store_true", default=None, help=meaning)
    igmc.add_argument(
        "--scale", nargs=2, type=float, metavar=("LOW", "HIGH"), help="of the history's ratings"
    )
    igmc.add_argument(
        "--picture", metavar="FILE", help="draw the subgraphs of the extreme predictions"
    )
    add_output(parser)
    add_reading_options(parser)
