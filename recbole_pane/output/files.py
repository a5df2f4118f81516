"""The one way out: a reader never sees half a file, and nothing is replaced by mistake."""

import io
import os
import re
import secrets
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Literal, NoReturn

from recbole_pane.errors import PaneError

PathLike = str | os.PathLike[str]
Kind = Literal["model", "vectors", "result", "evaluation", "picture"]

# How each of our outputs begins. A table goes by its columns instead.
_FIRST_BYTES: dict[Kind, bytes] = {
    "model": rb"PK\x03\x04.{26}manifest\.npy",
    "vectors": rb"PK\x03\x04.{26}user_interest\.npy",
    "result": rb'\{\n  "best_valid_score"',
    "evaluation": rb'\{\n  "test_result"',
    "picture": rb"(\x89PNG|<\?xml).*Matplotlib |%PDF-1\.4\n%\xac\xdc \xab\xba",
}
_HEAD_BYTES = 2**12
_MOST_LINKS = 40
# Characters of the target's name in its draft's, which must fit in 255 bytes too.
_NAME_IN_DRAFT = 48


@contextmanager
def atomic_file(path: PathLike) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only once the block has succeeded.

    Args:
        path: A file, which keeps its permissions if it exists; or a stream, which is appended
            to: `-` for standard output, `/dev/stdout`, `/dev/fd/N`, a device or a named pipe.

    Raises:
        OSError: Such as a full disk. It names `path`.
    """
    writer = _appending if is_stream(path) else _replacing
    try:
        with writer(path) as file:
            yield file
    except OSError as error:
        if error.filename is not None:
            raise
        raise _naming(path, error) from error


def write_text(path: PathLike, text: str) -> None:
    """Write `text` to `path` as UTF-8, through `atomic_file`."""
    with atomic_file(path) as file:
        file.write(text.encode())


def is_stream(path: PathLike) -> bool:
    """Whether `atomic_file` appends to `path`, rather than replacing it."""
    return _descriptor(path) is not None or Path(path).is_char_device() or Path(path).is_fifo()


def check_writable(path: PathLike, *inputs: object, kind: Kind | None = None) -> None:
    """Fail now, rather than after the work, if `path` cannot or must not be written.

    Args:
        path: The output.
        inputs: Files that the work reads, or lists of them. `path` may be none of these, under
            any name. Other values are ignored.
        kind: What will be written. An existing file must then be empty or of this kind.
    """
    descriptor = _descriptor(path)
    try:
        status = os.fstat(descriptor) if descriptor is not None else _status(path)
    except OSError as error:
        raise PaneError(f"Cannot write {path}: {error.strerror}.") from error
    if status and stat.S_ISDIR(status.st_mode):
        raise PaneError(f"Cannot write {path}: it is a folder.")
    if status and stat.S_ISREG(status.st_mode) and _is_among(status, inputs):
        raise PaneError(f"{path} is an input, and would be overwritten. Choose another name.")
    if is_stream(path):
        if kind == "model":
            raise PaneError(f"Cannot write {path}: a model needs a regular file.")
        return
    folder = next(parent for parent in Path(path).resolve().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise PaneError(f"Cannot write {path}: {folder} is not a writable folder.")
    if kind and (head := existing_head(path)) and not begins_as(kind, head):
        refuse_to_replace(path)


def existing_head(path: PathLike) -> bytes:
    """The first bytes of the file that writing to `path` would replace, if there is one."""
    if is_stream(path) or not Path(path).is_file():
        return b""
    with Path(path).open("rb") as file:
        return file.read(_HEAD_BYTES)


def begins_as(kind: Kind, head: bytes) -> bool:
    """Whether a file whose first bytes are `head` is of this `kind`, whole or not."""
    return bool(re.match(_FIRST_BYTES[kind], head, re.DOTALL))


def refuse_to_replace(path: PathLike) -> NoReturn:
    raise PaneError(
        f"{path} exists and is not an earlier output of this kind, so it is not replaced. Choose "
        "another name, or delete it first."
    )


class _Stream(io.FileIO):
    """Refuses to seek: a zip writer would go back to patch its headers, and `>>` forbids that."""

    def seekable(self) -> bool:
        return False

    def seek(self, *_: int) -> NoReturn:
        raise io.UnsupportedOperation("seek")

    def tell(self) -> NoReturn:
        raise io.UnsupportedOperation("tell")


@contextmanager
def _appending(path: PathLike) -> Iterator[BinaryIO]:
    descriptor = _descriptor(path)
    if descriptor == 1:
        sys.stdout.flush()
    destination = path if descriptor is None else os.dup(descriptor)
    with io.BufferedWriter(_Stream(destination, "a")) as stream:
        yield stream


@contextmanager
def _replacing(path: PathLike) -> Iterator[BinaryIO]:
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name[:_NAME_IN_DRAFT]}.{secrets.token_hex(4)}.part")
    old = _status(target)
    mode = old.st_mode & 0o600 if old else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            if not file.closed:
                file.flush()
                os.fsync(file.fileno())
        _copy_permissions(target, draft)
        draft.replace(target)
    except OSError as error:
        if str(error.filename) != str(draft):
            raise
        raise _naming(path, error) from error
    finally:
        if draft.exists():
            draft.unlink()


def _copy_permissions(target: Path, draft: Path) -> None:
    old = _status(target)
    if old is None:
        return
    new = draft.stat()
    # Some file systems have no permissions, and only root may give a file away.
    if new.st_gid != old.st_gid:
        with suppress(OSError):
            os.chown(draft, -1, old.st_gid)
    with suppress(OSError):
        if draft.stat().st_gid == old.st_gid:
            shutil.copystat(target, draft)  # with its access control list
            os.utime(draft)
        else:
            draft.chmod(stat.S_IMODE(old.st_mode) & ~stat.S_IRWXG)
    if new.st_uid != old.st_uid:
        with suppress(OSError):
            os.chown(draft, old.st_uid, -1)


def _naming(path: PathLike, error: OSError) -> OSError:
    if error.errno is None:
        return OSError(f"Cannot write {path}: {error}")
    return OSError(error.errno, error.strerror, os.fspath(path))


def _descriptor(path: PathLike) -> int | None:
    """The open file that `path` stands for, such as 1 for /dev/stdout."""
    if os.fspath(path) == "-":
        return 1
    link = Path(path).absolute()
    for _ in range(_MOST_LINKS):
        folder = os.path.realpath(link.parent)
        if link.name.isdecimal() and folder in ("/dev/fd", os.path.realpath("/proc/self/fd")):
            return int(link.name)
        if not os.path.islink(link):  # noqa: PTH114 (Path.is_symlink can raise)
            break
        link = folder / link.readlink()
    return None


def _status(path: PathLike) -> os.stat_result | None:
    try:
        return Path(path).stat()
    except (FileNotFoundError, NotADirectoryError):
        return None


def _is_among(status: os.stat_result, given: object) -> bool:
    if isinstance(given, list | tuple | set | frozenset):
        return any(_is_among(status, each) for each in given)
    try:
        return isinstance(given, str | os.PathLike) and os.path.samestat(status, Path(given).stat())
    except (OSError, ValueError):  # no such file, or text that no path can spell
        return False
