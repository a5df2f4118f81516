"""Downloading a data set, so that its folder appears whole or not at all."""

import shutil
import sys
import tempfile
import zipfile
import zlib
from http.client import HTTPException
from logging import getLogger
from pathlib import Path
from typing import IO
from urllib.request import urlopen

from tqdm import tqdm

from recbole_pane.errors import PaneError

logger = getLogger(__name__)

_TIMEOUT_SECONDS = 60
_LARGE_BYTES = 10**9


def download_dataset(url: str, folder: Path, name: str) -> None:
    """Unpack the archive at `url` into `folder`, and name its atomic files after `name`.

    Over 1 GB, a user at a terminal is asked first.
    """
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=f".{name}-") as scratch:
        extracted = Path(scratch, "extracted")
        try:
            with tempfile.TemporaryFile(dir=scratch) as archive:
                _fetch(url, name, archive)
                # Each member's checksum is verified as it is unpacked.
                zipfile.ZipFile(archive).extractall(extracted)
        except (OSError, HTTPException, zipfile.BadZipFile, zlib.error) as error:
            raise PaneError(
                f"The download of {url} failed ({error}). Run the command again, or put the "
                f"data set's files in {folder}."
            ) from error
        renamed = Path(scratch, "renamed")
        renamed.mkdir()
        for path in [path for path in extracted.rglob("*") if path.is_file()]:
            path.rename(renamed / path.name.replace(Path(url).stem, name))
        # Another worker of the same run may have finished first.
        if not folder.exists():
            renamed.rename(folder)


def _fetch(url: str, name: str, archive: IO[bytes]) -> None:
    response = urlopen(url, timeout=_TIMEOUT_SECONDS)
    size = response.length
    is_large = size is not None and size > _LARGE_BYTES
    if is_large and sys.stdin is not None and sys.stdin.isatty():
        # The server would not wait for the answer.
        response.close()
        _confirm(name, size)
        response = urlopen(url, timeout=_TIMEOUT_SECONDS)
    log = logger.warning if is_large else logger.info
    log("Downloading %s (%s) from %s", name, _in_words(size), url)
    with response, tqdm.wrapattr(response, "read", total=size, disable=None) as source:
        shutil.copyfileobj(source, archive)


def _confirm(name: str, size: int) -> None:
    print(f"{name} is {_in_words(size)}. Download it? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise PaneError(f"{name} was not downloaded.")


def _in_words(size: int | None) -> str:
    if size is None:
        return "size unknown"
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
