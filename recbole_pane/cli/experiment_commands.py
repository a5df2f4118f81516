"""The researcher's commands."""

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
from recbole_pane.text import for_terminal

_SHARED = ("trials", "ray_address", "parallel")


def compare(arguments: Namespace) -> int:
    """Run several models on the same splits, and write tables and a report."""
    comparison = recbole_pane.compare(
        arguments.models,
        arguments.dataset,
        arguments.output,
        config_files(arguments),
        free_settings(arguments.settings),
        **chosen(arguments, "seeds", "folds", "ray", *_SHARED),
    )
    if len(comparison.results):
        print(Path(arguments.output, "table.md").read_text(encoding="utf-8"))
    for run, reason in comparison.failures.items():
        print(for_terminal(f"Failed: {run}: {reason}"))
    print(f"Wrote {Path(arguments.output, 'report.html')}")
    return 1 if comparison.failures else 0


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


def _add_shared(parser: ArgumentParser, trials: str) -> None:
    parser.add_argument("--dataset", "-d", required=True)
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


def add_to(commands: Any) -> None:
    parser = add_command(commands, "compare", compare)
    parser.add_argument(
        "--models", nargs="+", required=True, metavar="[LABEL=]MODEL[:name=value,…]"
    )
    parser.add_argument("--seeds", type=int, help="runs of each model on each split (default: 1)")
    parser.add_argument(
        "--folds", type=int, help="cross-validate; or fill {fold} in the data set's name"
    )
    parser.add_argument("--ray", action="store_true", help="spread the runs over Ray")
    _add_shared(parser, "first tune each model with this many trials")

    parser = add_command(commands, "tune", tune)
    parser.add_argument("--model", "-m", default="PANEGNN")
    parser.add_argument(
        "--space", "--params_file", metavar="FILE", help="YAML or .hyper (default: the model's own)"
    )
    parser.add_argument("--search", choices=["bayes", "random", "grid"], help="default: bayes")
    parser.add_argument(
        "--time_budget", type=float, metavar="SECONDS", help="stop the search after this long"
    )
    _add_shared(parser, "default: 20, or the whole grid")
