"""The `run_recbole` command."""

import argparse
import sys

import recbole_pane
from recbole_pane.cli.arguments import (
    add_settings_options,
    add_version_option,
    config_files,
    exit_status,
    free_settings,
)

_WORKER_OPTIONS = {
    "nproc": "processes to start on this machine (default: 1)",
    "world_size": "processes on all machines (default: nproc)",
    "ip": "address of the first machine (default: localhost)",
    "port": "port on the first machine (default: 5678)",
    "group_offset": "rank of this machine's first process (default: 0)",
}


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        "run_recbole", description="Train and evaluate a RecBole model.", allow_abbrev=False
    )
    add_version_option(parser)
    parser.add_argument("--model", "-m", help="a name, or my_module.MyModel (default: PANEGNN)")
    parser.add_argument("--dataset", "-d", help="default: ml-100k")
    parser.add_argument(
        "--resume", metavar="MODEL_FILE", help="carry on the run that saved this file"
    )
    parser.add_argument("--result_file", metavar="JSON", help="write the results here too")
    add_settings_options(parser)
    for name, meaning in _WORKER_OPTIONS.items():
        parser.add_argument(f"--{name}", default=argparse.SUPPRESS, help=meaning)
    arguments, rest = parser.parse_known_args(argv)

    def command() -> None:
        workers = {
            name: value for name, value in vars(arguments).items() if name in _WORKER_OPTIONS
        }
        recbole_pane.run(
            arguments.model,
            arguments.dataset,
            config_files(arguments),
            free_settings(rest) | workers,
            resume=arguments.resume,
            result_file=arguments.result_file,
        )

    return exit_status(parser.prog, command)


if __name__ == "__main__":
    sys.exit(main())
