"""What the commands share: free-form settings, and how they end."""

import argparse
import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

from recbole_pane.errors import PaneError
from recbole_pane.system.endings import exit_on_signals, refusal_without_memory
from recbole_pane.version import VERSION

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_settings_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config_files", nargs="+", default=[], metavar="YAML", help="files of settings"
    )
    parser.epilog = "Any other setting can be given as --name=value or --name value."


def config_files(arguments: argparse.Namespace) -> list[str]:
    """RecBole's script takes several files in one argument, with spaces between them."""
    return [
        part
        for given in arguments.config_files
        for part in ([given] if Path(given).exists() else given.split())
    ]


def free_settings(words: list[str]) -> dict[str, Any]:
    """`--name=value` and `--name value`. The values stay text until the config parses them."""
    settings: dict[str, Any] = {}
    words = words[::-1]
    while words:
        word = words.pop()
        name, has_value, value = word.removeprefix("--").partition("=")
        if not word.startswith("--") or not name:
            raise PaneError(f"Unexpected argument {word!r}. Settings look like --name=value.")
        if not has_value:
            value = words.pop() if words and not words[-1].startswith("--") else "true"
        if settings.setdefault(name, value) != value:
            raise PaneError(f"--{name} is given twice, as {settings[name]} and as {value}.")
    return settings


def exit_status(program: str, command: Callable[[], int | None]) -> int:
    # PyTorch then asks for huge pages, which makes tensors past the allocator's reach cheap too.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # As under `python -m`, a user's own model can lie in the working folder. It shadows nothing.
    if "" not in sys.path:
        sys.path.append("")
    try:
        with exit_on_signals(), refusal_without_memory():
            return command() or 0
    except BrokenPipeError:
        # The reader, such as `head`, has what it wanted. Python must not flush to it again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (PaneError, OSError) as error:
        message = error.for_command_line if isinstance(error, PaneError) else error
        print(f"{program}: error: {message}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"{program}: interrupted", file=sys.stderr)
        return 130


def add_version_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--version", action="version", version=f"recbole-pane {VERSION}")


def add_command(
    commands: Commands,
    name: str,
    command: Callable[[argparse.Namespace], int | None],
    log_level: int = logging.WARNING,
) -> argparse.ArgumentParser:
    parser = commands.add_parser(
        name, help=command.__doc__, description=command.__doc__, allow_abbrev=False
    )
    parser.set_defaults(command=command, log_level=log_level)
    return parser


def chosen(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    """The options among `names` that were given."""
    values = {name: vars(arguments).get(name) for name in names}
    return {name: value for name, value in values.items() if value is not None}
