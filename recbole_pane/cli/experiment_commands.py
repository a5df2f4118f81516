"""The researcher's commands."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import recbole_pane
from recbole_pane.cli.arguments import (
    Commands,
    add_command,
    add_settings_options,
    chosen,
    config_files,
    free_settings,
)
from recbole_pane.errors import PaneError
from recbole_pane.output.text import for_terminal
from recbole_pane.settings.parsing import parse_value

_SHARED = ("trials", "ray_address", "parallel")


def compare(arguments: Namespace) -> int:
    """Run several models on the same splits, and write tables and a report."""
    _take_back_settings(arguments, "models", "dataset", "vary", "keep")
    comparison = recbole_pane.compare(
        arguments.models,
        arguments.dataset,
        arguments.output,
        config_files(arguments),
        free_settings(arguments.settings),
        vary=_read_vary(arguments.vary),
        keep=arguments.keep,
        **chosen(arguments, "seeds", "folds", "ray", *_SHARED),
    )
    if len(comparison.results):
        print(Path(arguments.output, "table.md").read_text(encoding="utf-8"))
    for run, reason in comparison.failures.items():
        print(for_terminal(f"Failed: {run}: {reason}"))
    print(f"Wrote {Path(arguments.output, 'report.html')}")
    return 1 if comparison.failures else 0


def _take_back_settings(arguments: Namespace, *lists: str) -> None:
    """argparse takes a setting with a space in it, such as --topk='[5, 10]', for a list's value."""
    for name in lists:
        words = getattr(arguments, name)
        arguments.settings += [word for word in words if word.startswith("--")]
        setattr(arguments, name, [word for word in words if not word.startswith("--")])


def _read_vary(words: list[str]) -> dict[str, list[Any]]:
    vary = {}
    for word in words:
        name, _, text = word.partition("=")
        values = parse_value(f"[{text}]")
        if not (isinstance(values, list) and values) or name in vary:
            raise PaneError(f"--vary is {word!r}, but must be name=1,2,3, with each name once.")
        vary[name] = values
    return vary


def tune(arguments: Namespace) -> None:
    """Search a model's settings on validation rows, and test the winner once."""
    result = recbole_pane.tune(
        arguments.model,
        arguments.dataset,
        arguments.output,
        config_files(arguments),
        free_settings(arguments.settings),
        **chosen(arguments, "space", "search", "time_budget", *_SHARED),
    )
    for name in ("best_settings", "default_score", "best_valid_score", "test_result"):
        print(f"{name}: {result[name]}")
    print(f"Wrote {Path(arguments.output, 'best.yaml')}")


def dataset(arguments: Namespace) -> None:
    """Fetch a published split, with the protocol that its figures were measured under."""
    from recbole_pane.data.published import fetch_dataset

    for name in arguments.names:
        print(f"{name} is in {fetch_dataset(name, arguments.data_path)}")


def _add_shared(parser: ArgumentParser, trials: str) -> None:
    parser.add_argument(
        "--output", required=True, metavar="DIR", help="run again with the same folder to carry on"
    )
    parser.add_argument("--trials", type=int, help=trials)
    parser.add_argument(
        "--ray_address", help="join this Ray cluster (default: a private one on loopback)"
    )
    parser.add_argument(
        "--parallel", type=int, help="runs at once on Ray (default: one a core, or four a GPU)"
    )
    add_settings_options(parser)


def add_to(commands: Commands) -> None:
    parser = add_command(commands, "compare", compare)
    parser.add_argument(
        "--models", nargs="+", required=True, metavar="[LABEL=]MODEL[:name=value,…]"
    )
    parser.add_argument("--dataset", "-d", nargs="+", required=True, help="one or more data sets")
    parser.add_argument(
        "--vary",
        nargs="+",
        action="extend",
        default=[],
        metavar="name=1,2,3",
        help="run each value of a setting, and plot the results against it",
    )
    parser.add_argument("--seeds", type=int, help="runs of each model on each split (default: 1)")
    parser.add_argument(
        "--folds", type=int, help="cross-validate; or fill {fold} in the data set's name"
    )
    parser.add_argument(
        "--keep",
        nargs="+",
        default=[],
        metavar="lists|models",
        help="keep each run's test lists, its model file, or both",
    )
    parser.add_argument("--ray", action="store_true", help="spread the runs over Ray")
    _add_shared(parser, "first tune each model with this many trials")

    parser = add_command(commands, "tune", tune)
    parser.add_argument("--model", "-m", default="PANEGNN", help="a name, or my_module.MyModel")
    parser.add_argument("--dataset", "-d", required=True)
    parser.add_argument(
        "--space", "--params_file", metavar="FILE", help="YAML or .hyper (default: the model's own)"
    )
    parser.add_argument("--search", choices=["bayes", "random", "grid"], help="default: bayes")
    parser.add_argument(
        "--time_budget", type=float, metavar="SECONDS", help="stop the search after this long"
    )
    _add_shared(parser, "default: 20, or the whole grid")

    parser = add_command(commands, "dataset", dataset)
    parser.add_argument(
        "names",
        nargs="+",
        metavar="NAME",
        help="amazon-music, epinions, kuairec-binary, or ml-1m-foldK, amazon-book-foldK or "
        "yelp-foldK with K from 1 to 5",
    )
    parser.add_argument(
        "--data_path",
        default="dataset",
        metavar="DIR",
        help="gets a folder NAME (default: dataset)",
    )
