"""A table of any format, seen as named columns whose rows can be pointed to."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from recbole_pane.errors import PaneError


class Source:
    label: str
    names: list[str]  # the header; without one, "1", "2", …
    has_header = True

    def __init__(self, label: str) -> None:
        self.label = label
        self.notes: list[str] = []

    def read(self, positions: list[int]) -> list[pa.ChunkedArray]:
        raise NotImplementedError

    def where(self, row: int) -> str:
        return f"{self.label}, row {row + 1}"


def _only_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [
            n for n in archive.namelist() if not n.endswith("/") and not n.startswith("__MACOSX")
        ]
        if len(names) != 1:
            raise PaneError(f"{path} holds {len(names)} files. Unpack it and name the one to read.")
        return archive.open(names[0])


_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
    ".zst": lambda path: io.BufferedReader(pa.input_stream(str(path))),
}


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """The file's bytes, decompressed as its suffix says."""
    try:
        with _OPENERS.get(path.suffix.lower(), lambda plain: plain.open("rb"))(path) as file:
            yield file
    except (OSError, EOFError, zipfile.BadZipFile, lzma.LZMAError, zlib.error) as error:
        raise PaneError(
            f"Cannot read {path}: {getattr(error, 'strerror', None) or error}."
        ) from error


@contextmanager
def opened_as_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    try:
        with opened(path) as file:
            yield io.TextIOWrapper(file, encoding)
    except UnicodeError as error:
        raise PaneError(
            f"{path} is not {encoding.removesuffix('-sig')} text. Name its encoding, such as "
            "--encoding=cp1252 for Windows or --encoding=utf-16."
        ) from error
    except LookupError as error:
        if type(error) is not LookupError:
            raise
        raise PaneError(f"There is no encoding {encoding!r}.") from error
