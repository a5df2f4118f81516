"""Downloading a data set, so that its folder appears whole or not at all."""

import shutil
import tempfile
import zipfile
from http.client import HTTPException
from logging import getLogger
from pathlib import Path
from urllib.request import urlopen

from tqdm import tqdm

from recbole_pane.errors import PaneError

_TIMEOUT_SECONDS = 60


def download_dataset(url: str, folder: Path, name: str) -> None:
    """Unpack the archive at `url` into `folder`, and name its atomic files after `name`."""
    getLogger(__name__).info("Downloading %s from %s", name, url)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=f".{name}-") as scratch:
        unpacked = Path(scratch, name)
        try:
            with tempfile.TemporaryFile(dir=scratch) as archive:
                with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
                    size = response.length
                    with tqdm.wrapattr(response, "read", total=size, disable=None) as source:
                        shutil.copyfileobj(source, archive)
                # Each member's checksum is verified as it is unpacked.
                zipfile.ZipFile(archive).extractall(Path(scratch, "archive"))
        except (OSError, HTTPException, zipfile.BadZipFile) as error:
            raise PaneError(
                f"The download of {url} failed ({error}). Run the command again, or put the "
                f"data set's files in {folder}."
            ) from error
        unpacked.mkdir()
        for path in [p for p in Path(scratch, "archive").rglob("*") if p.is_file()]:
            path.rename(unpacked / path.name.replace(Path(url).stem, name))
        # Another worker of the same run may have finished first.
        if not folder.exists():
            unpacked.rename(folder)
