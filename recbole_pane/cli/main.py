"""The `recbole-pane` command."""

import argparse
import logging
import sys

from recbole_pane.cli import experiment_commands, model_commands, serving_commands
from recbole_pane.cli.arguments import add_version_option, exit_status
from recbole_pane.models.registry import own_module

# Only these tell the user how a command is going. The rest of the log is a researcher's.
_SPEAKERS = (
    "cli",
    "serving",
    "training.fitting",
    "training.validation_report",
)


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        "recbole-pane", description="Recommendations from likes and dislikes."
    )
    add_version_option(parser)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    model_commands.add_to(commands)
    serving_commands.add_to(commands)
    experiment_commands.add_to(commands)
    arguments, rest = parser.parse_known_args(sys.argv[1:] if argv is None else argv)
    if rest and "config_files" not in arguments:
        parser.error(
            f"unrecognized arguments: {' '.join(rest)}. Write an id that begins with a dash as "
            "--users=-id."
        )
    arguments.settings = rest
    logging.basicConfig(format="%(message)s")
    for name in _SPEAKERS:
        logging.getLogger(f"recbole_pane.{name}").setLevel(arguments.log_level)
    return exit_status(parser.prog, lambda: _run(arguments))


def _run(arguments: argparse.Namespace) -> int | None:
    for name in vars(arguments).get("plugin") or []:
        own_module(name)
    return arguments.command(arguments)


if __name__ == "__main__":
    sys.exit(main())
