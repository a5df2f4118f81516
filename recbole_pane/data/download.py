"""Downloading a data set, so that its folder appears whole or not at all."""

import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPException
from logging import getLogger
from pathlib import Path
from typing import IO
from urllib.error import HTTPError
from urllib.request import urlopen

from tqdm import tqdm

from recbole_pane.errors import PaneError

logger = getLogger(__name__)

_TIMEOUT_SECONDS = 60
_LARGE_BYTES = 10**9
_REFUSALS = (401, 403, 404, 410)
_OTHER_COPIES = "https://github.com/RUCAIBox/RecSysDatasets"


class RefusedDownloadError(PaneError):
    """The host has answered that it will not send the file, so trying again cannot help."""


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """A draft for the block to fill, which then becomes `folder`, unless that has files by then."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=f".{folder.name}-") as scratch:
        draft = Path(scratch, folder.name)
        draft.mkdir()
        yield draft
        # Windows renames onto no folder, not even an empty one.
        with suppress(OSError):
            folder.rmdir()
        try:
            draft.rename(folder)
        except OSError:
            # Another worker of the same run may have finished first.
            if not folder.is_dir():
                raise


def download_dataset(url: str, folder: Path, name: str) -> None:
    """Unpack the archive at `url` into `folder`, and name its atomic files after `name`.

    Over 1 GB, a user at a terminal is asked first.
    """
    with new_folder(folder) as draft, tempfile.TemporaryDirectory(dir=draft.parent) as extracted:
        try:
            with tempfile.TemporaryFile(dir=draft.parent) as archive:
                _fetch(url, name, archive)
                # Each member's checksum is verified as it is unpacked.
                zipfile.ZipFile(archive).extractall(extracted)
        except (OSError, HTTPException, zipfile.BadZipFile, zlib.error) as error:
            if isinstance(error, HTTPError) and error.code in _REFUSALS:
                raise RefusedDownloadError(
                    f"The host of {url} refuses the download ({error}). Get {name}.inter by way of "
                    f"{_OTHER_COPIES}, and put it in {folder}; or make it from the data set's own "
                    "files with `recbole-pane import`."
                ) from error
            raise PaneError(
                f"The download of {url} failed ({error}). Run the command again, or put the "
                f"data set's files in {folder}."
            ) from error
        for path in [path for path in Path(extracted).rglob("*") if path.is_file()]:
            path.rename(draft / path.name.replace(Path(url).stem, name))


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
