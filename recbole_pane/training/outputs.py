"""Checks on the folder that a sweep or a comparison writes to."""

from collections.abc import Iterable
from pathlib import Path

from recbole.config import Config

from recbole_pane.output.files import check_writable


def check_outputs(folder: Path, names: Iterable[str], config: Config, *inputs: object) -> None:
    """Fail before the work if a file cannot be written, or would replace an input.

    Args:
        folder: Where the files go.
        names: Their names.
        config: Says where the data set is, whose files count as inputs.
        inputs: The paths of any other inputs.
    """
    for name in names:
        check_writable(folder / name, *inputs, *data_files(config))


def data_files(config: Config) -> list[Path]:
    """The atomic files of the data set that `config` names."""
    paths = Path(config["data_path"]).glob("*")
    return [path for path in paths if path.name.startswith(f"{config['dataset']}.")]
