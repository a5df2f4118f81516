"""One file of arrays and plain metadata: an .npz archive, read with pickle off.

The member `manifest` is JSON. It holds the format's name and version and a tree of values, in
which each array stands as a reference to another member.
"""

import io
import json
import secrets
import struct
import zipfile
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
import pyarrow as pa
import torch
from numpy.lib import format as npy

from recbole_pane.errors import PaneError
from recbole_pane.output.files import PathLike, atomic_file
from recbole_pane.storage.archive import Archive
from recbole_pane.storage.migration import migrated

FORMAT = "recbole-pane model"
FORMAT_VERSION = 3
MOST_DEPTH = 64

_SPARSE_LAYOUTS = ("csr", "csc", "coo", "lil", "dok")
# Columns cost a sparse matrix no bytes in the file, but some layouts need memory for each.
_FREE_COLUMNS = 2**24
_SIGNS_OF_DAMAGE = (
    zipfile.BadZipFile,
    struct.error,
    pa.ArrowException,
    TokenError,
    SyntaxError,
    OSError,
    EOFError,
    LookupError,
    TypeError,
    ValueError,
    OverflowError,
    NotImplementedError,
    RecursionError,
)


Keys = tuple[Any, ...]  # that lead to a value in the contents
Change = Callable[[Keys, torch.Tensor], Any]


@dataclass(frozen=True)
class Pieces:
    """A tensor that is written a run of rows at a time, and read back as any other.

    Attributes:
        n_rows: Of all the pieces.
        like: A tensor with the same type and the same shape of row.
        pieces: The runs of rows, in order.
    """

    n_rows: int
    like: torch.Tensor
    pieces: Iterable[torch.Tensor]


def map_tensors(value: Any, change: Change, keys: Keys = ()) -> Any:
    """`value`, with each tensor in its lists and mappings replaced by `change(keys, tensor)`."""
    if isinstance(value, Mapping):
        return {key: map_tensors(each, change, (*keys, key)) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [map_tensors(each, change, (*keys, n)) for n, each in enumerate(value)]
    return change(keys, value) if isinstance(value, torch.Tensor) else value


def unique_stamp() -> str:
    """For a file's name: the time, and enough more that two runs never share it."""
    return f"{datetime.now():%Y-%m-%d_%H-%M-%S}-{secrets.token_hex(3)}"


def write_model_file(path: PathLike, contents: Mapping[str, Any]) -> None:
    """Write a model file atomically.

    Args:
        path: The file.
        contents: Plain values, tensors, `Pieces`, arrays, sparse matrices and Arrow texts, in
            lists and mappings up to `MOST_DEPTH` deep.
    """
    arrays: dict[str, Any] = {}
    tree = {name: _encode(value, arrays) for name, value in contents.items()}
    manifest = json.dumps({"format": FORMAT, "version": FORMAT_VERSION, "contents": tree})
    members = {"manifest": np.frombuffer(manifest.encode(), np.uint8), **arrays}
    with atomic_file(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in members.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                _write_array(member, array)


def _write_array(member: IO[bytes], array: np.ndarray | Pieces) -> None:
    if isinstance(array, np.ndarray):
        npy.write_array(member, array, allow_pickle=False)
        return
    header = npy.header_data_from_array_1_0(array.like[:0].cpu().contiguous().numpy())
    npy.write_array_header_1_0(member, header | {"shape": (array.n_rows, *array.like.shape[1:])})
    for piece in array.pieces:
        member.write(piece.cpu().contiguous().numpy().reshape(-1).view(np.uint8).data)


def _unchanged(_: Keys, tensor: torch.Tensor) -> torch.Tensor:
    return tensor


def read_model_file(
    path: PathLike,
    device: torch.device | str | None = "cpu",
    only: Collection[str] | None = None,
    change: Change = _unchanged,
) -> dict[str, Any]:
    """The contents of a model file, once all of it has been checked.

    Args:
        path: The file, or a pipe.
        device: Where tensors go.
        only: The names to return; by default all.
        change: Replaces each tensor as soon as it is read, such as by some of its rows.
    """

    def placed(keys: Keys, tensor: torch.Tensor) -> Any:
        return change(keys, tensor.to(device))

    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise PaneError(f"Cannot read the model file {path}: {error.strerror}.") from error
    try:
        with file:
            archive = Archive(file if file.seekable() else io.BytesIO(file.read()))
            manifest = _read_manifest(archive, path)
            is_old = manifest["version"] < FORMAT_VERSION
            contents = {
                name: _decode(value, archive, _unchanged if is_old else placed, (name,))
                for name, value in manifest["contents"].items()
                if only is None or name in only or is_old
            }
            archive.verify_the_rest()
            if is_old:
                contents = map_tensors(migrated(contents, manifest["version"]), placed)
    except PaneError:
        raise
    except _SIGNS_OF_DAMAGE as error:
        raise PaneError(f"{path} is damaged or is not a recbole-pane model file.") from error
    return {name: value for name, value in contents.items() if only is None or name in only}


def _read_manifest(archive: Archive, path: PathLike) -> dict[str, Any]:
    manifest = json.loads(archive.take("manifest").tobytes())
    if manifest["format"] != FORMAT or type(manifest["version"]) is not int:
        raise ValueError("another format")
    if manifest["version"] > FORMAT_VERSION:
        raise PaneError(
            f"{path} has format version {manifest['version']}, and this release reads "
            f"up to {FORMAT_VERSION}. Upgrade recbole-pane."
        )
    if manifest["version"] < 1 or not isinstance(manifest["contents"], dict):
        raise ValueError("no contents")
    return manifest


def _encode(value: Any, arrays: dict[str, Any], depth: int = 0) -> Any:
    def member(array: np.ndarray | Pieces) -> str:
        name = f"a{len(arrays)}"
        arrays[name] = array
        return name

    if depth > MOST_DEPTH:
        raise PaneError(f"A model file cannot hold values nested more than {MOST_DEPTH} deep.")
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        return [_encode(each, arrays, depth + 1) for each in value]
    if isinstance(value, Mapping):
        pairs = [[_encode_key(k), _encode(v, arrays, depth + 1)] for k, v in value.items()]
        return {"pairs": pairs}
    if isinstance(value, torch.Tensor):
        return {"tensor": member(value.detach().cpu().numpy())}
    if isinstance(value, Pieces):
        return {"tensor": member(value)}
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return {"matrix" if isinstance(value, np.matrix) else "array": member(np.asarray(value))}
    if isinstance(value, pa.Array):
        _, offsets, text = pa.concat_arrays([value.cast(pa.large_string())]).buffers()
        ends = np.frombuffer(offsets, np.int64, len(value) + 1)
        return {"texts": [member(ends), member(np.frombuffer(text, np.uint8, ends[-1]))]}
    if hasattr(value, "tocsr"):
        rows = value.tocsr()
        parts = [member(part) for part in (rows.data, rows.indices, rows.indptr)]
        layout = value.format if value.format in _SPARSE_LAYOUTS else "csr"
        return {"sparse": [parts, list(map(int, rows.shape)), layout]}
    raise PaneError(f"A model file cannot hold a {type(value).__name__} without pickle.")


def _encode_key(key: object) -> object:
    plain = key.item() if isinstance(key, np.generic) else key
    if not isinstance(plain, bool | int | float | str | None):
        raise PaneError(f"A model file cannot hold a {type(key).__name__} as a key.")
    return plain


def _decode(value: Any, archive: Archive, change: Change, keys: Keys) -> Any:
    if len(keys) - 1 > MOST_DEPTH:
        raise ValueError("nested too deep")
    if isinstance(value, list):
        return [_decode(each, archive, change, (*keys, n)) for n, each in enumerate(value)]
    if not isinstance(value, dict):
        return value
    match value:
        case {"pairs": pairs}:
            return {key: _decode(each, archive, change, (*keys, key)) for key, each in pairs}
        case {"tensor": name}:
            return change(keys, torch.from_numpy(archive.take(name)))
        case {"array": name}:
            return archive.take(name)
        case {"matrix": name}:
            return np.asmatrix(archive.take(name))
        case {"texts": [ends, text]}:
            return _texts(archive.take(ends), archive.take(text))
        case {"sparse": [names, [n_rows, n_columns], layout]} if layout in _SPARSE_LAYOUTS:
            if layout == "csc" and n_columns > max(archive.n_bytes, _FREE_COLUMNS):
                raise ValueError("too many columns")
            values, columns, offsets = map(archive.take, names)
            return _sparse_rows(values, columns, offsets, (n_rows, n_columns)).asformat(layout)
    raise ValueError("an unknown kind of value")


def _texts(ends: np.ndarray, text: np.ndarray) -> pa.Array:
    if ends.dtype != np.int64 or ends.ndim != 1 or ends[-1] != text.nbytes:
        raise ValueError("the offsets do not fit the text")
    texts = pa.LargeStringArray.from_buffers(len(ends) - 1, pa.py_buffer(ends), pa.py_buffer(text))
    texts.validate(full=True)
    return texts


def _sparse_rows(
    values: np.ndarray, columns: np.ndarray, offsets: np.ndarray, shape: tuple[int, int]
) -> Any:
    """SciPy's compiled code trusts the indices, and would read and write out of bounds."""
    from scipy.sparse import csr_matrix

    if columns.dtype.kind != "i" or offsets.dtype.kind != "i" or (offsets[1:] < offsets[:-1]).any():
        raise ValueError("bad indices")
    matrix = csr_matrix((values, columns, offsets), shape)
    matrix.check_format(full_check=True)
    return matrix
