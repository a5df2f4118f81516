"""A file's bytes, read once, so that a pipe serves as well as a file."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import pyarrow as pa

from recbole_pane.errors import PaneError

STANDARD_INPUT = "-"
# A compressed file may expand to this many times its size, or to the allowance if that is more.
MOST_EXPANSION = 200
EXPANSION_ALLOWANCE = 2**26
_BLOCK = 2**24
_ZIP = b"PK\x03\x04"
_DECOMPRESSORS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda packed: pa.CompressedInputStream(packed, "zstd"),
}
_READ_ERRORS = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    zipfile.BadZipFile,
    lzma.LZMAError,
    zlib.error,
)


def read_bytes(path: Path) -> bytes:
    """The content of `path`, or of standard input for "-", decompressed. A workbook stays whole."""
    try:
        is_piped = str(path) == STANDARD_INPUT
        return _unpacked(path, sys.stdin.buffer.read() if is_piped else path.read_bytes())
    except PaneError:
        raise
    except _READ_ERRORS as error:
        reason = getattr(error, "strerror", None) or error
        raise PaneError(f"Cannot read {path}: {reason}.") from error


def is_workbook(content: bytes) -> bool:
    """Whether `content`, as `read_bytes` gave it, is an xlsx workbook."""
    return content.startswith(_ZIP)


def _unpacked(path: Path, content: bytes) -> bytes:
    limit = max(EXPANSION_ALLOWANCE, MOST_EXPANSION * len(content))
    if content.startswith(_ZIP):
        return _unzipped(path, content, limit)
    for signature, decompressor in _DECOMPRESSORS.items():
        if re.match(signature, content):
            unpacked = io.BytesIO()
            with decompressor(io.BytesIO(content)) as stream:
                while unpacked.write(stream.read(_BLOCK)):
                    if unpacked.tell() > limit:
                        _refuse_expansion(path)
            return unpacked.getvalue()
    return content


def _unzipped(path: Path, content: bytes, limit: int) -> bytes:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > limit:
            _refuse_expansion(path)
        if "xl/workbook.xml" in archive.namelist():
            return content
        members = [
            member
            for member in archive.infolist()
            if not member.is_dir() and not member.filename.startswith("__MACOSX")
        ]
        if len(members) != 1:
            raise PaneError(f"{path} holds {len(members)} files. Unpack it and name what to read.")
        with archive.open(members[0]) as stream:
            unpacked = stream.read(limit)
    if unpacked.startswith(_ZIP):
        raise PaneError(f"{path} holds another archive or a workbook. Unpack it first.")
    return unpacked


def _refuse_expansion(path: Path) -> NoReturn:
    raise PaneError(
        f"{path} expands to over {EXPANSION_ALLOWANCE // 2**20} MB and over {MOST_EXPANSION} times "
        "its size, which is the limit. If that is as it should be, unpack it first."
    )


def as_utf8(label: str, content: bytes, encoding: str) -> bytes:
    """`content`, which is text in `encoding`, as UTF-8 with plain line ends and no leading mark."""
    try:
        if encoding != "utf-8" or not content.isascii() or b"\r" in content:
            text = io.TextIOWrapper(io.BytesIO(content), encoding).read()
            content = text.lstrip("\ufeff").encode()
    except UnicodeError as error:
        raise PaneError(
            f"{label} is not {encoding} text. Name its encoding, such as "
            "--encoding=cp1252 for Windows or --encoding=utf-16."
        ) from error
    except (LookupError, ValueError) as error:
        raise PaneError(f"There is no encoding {encoding!r}.") from error
    if b"\0" in content:
        raise PaneError(f"{label} is not plain text. If it is UTF-16, give --encoding=utf-16.")
    return content
