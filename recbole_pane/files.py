"""Writing files so that a reader never sees half of one."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from recbole_pane.errors import PaneError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_file(path: PathLike) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only once the block has succeeded."""
    if Path(path).is_char_device() or Path(path).is_fifo():
        # Such as /dev/stdout, which must be written to and not replaced.
        with Path(path).open("wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        with draft.open("xb") as file:
            yield file
            if not file.closed:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with atomic_file(path) as file:
        file.write(text.encode())


def check_writable(path: PathLike, *inputs: Any) -> None:
    """Fail now, rather than after the work, if `path` cannot be written or is one of `inputs`."""
    target = Path(path).resolve()
    if any(
        isinstance(each, str | os.PathLike) and Path(each).resolve() == target for each in inputs
    ):
        raise PaneError(f"{path} is an input, and would be overwritten. Choose another name.")
    folder = next(parent for parent in target.parents if parent.exists())
    if target.is_dir():
        raise PaneError(f"Cannot write {path}: it is a folder.")
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise PaneError(f"Cannot write {path}: {folder} is not a writable folder.")
