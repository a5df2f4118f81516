"""One file of arrays and plain metadata: an .npz archive, read with pickle off.

The member `manifest` is JSON. It holds the format's name and version and a tree of values, in
which each array stands as a reference to another member.
"""

import json
import secrets
import zipfile
from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from recbole_pane.errors import PaneError
from recbole_pane.files import PathLike, atomic_file

FORMAT = "recbole-pane model"
FORMAT_VERSION = 1


def unique_stamp() -> str:
    """For a file's name: the time, and enough more that two runs never share it."""
    return f"{datetime.now():%Y-%m-%d_%H-%M-%S}-{secrets.token_hex(3)}"


def write_model_file(path: PathLike, contents: Mapping[str, Any]) -> None:
    arrays: dict[str, Any] = {}
    tree = {name: _encode(value, arrays) for name, value in contents.items()}
    manifest = json.dumps({"format": FORMAT, "version": FORMAT_VERSION, "contents": tree})
    with atomic_file(path) as file:
        np.savez(file, manifest=np.frombuffer(manifest.encode(), np.uint8), **arrays)


def read_model_file(
    path: PathLike, device: Any = "cpu", only: Collection[str] | None = None
) -> dict[str, Any]:
    """The file's contents, or `only` some of them, with tensors on `device`."""
    try:
        with np.lib.npyio.NpzFile(path, allow_pickle=False) as arrays:  # type: ignore[arg-type]
            manifest = json.loads(arrays["manifest"].tobytes())
            if manifest["format"] != FORMAT:
                raise KeyError("format")
            if manifest["version"] > FORMAT_VERSION:
                raise PaneError(
                    f"{path} has format version {manifest['version']}, and this release reads "
                    f"up to {FORMAT_VERSION}. Upgrade recbole-pane."
                )
            return {
                name: _decode(value, arrays, device)
                for name, value in manifest["contents"].items()
                if only is None or name in only
            }
    except PaneError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise PaneError(f"Cannot read the model file {path}: {error.strerror}.") from error
    except (zipfile.BadZipFile, OSError, EOFError, KeyError, TypeError, ValueError) as error:
        raise PaneError(f"{path} is damaged or is not a recbole-pane model file.") from error


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    def member(array: np.ndarray) -> str:
        arrays[name := f"a{len(arrays)}"] = array
        return name

    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        return [_encode(each, arrays) for each in value]
    if isinstance(value, Mapping):
        return {"pairs": [[key, _encode(each, arrays)] for key, each in value.items()]}
    if isinstance(value, torch.Tensor):
        return {"tensor": member(value.detach().cpu().numpy())}
    if isinstance(value, np.ndarray) and value.dtype != object:
        return {"matrix" if isinstance(value, np.matrix) else "array": member(np.asarray(value))}
    if isinstance(value, pa.Array):
        _, offsets, text = pa.concat_arrays([value.cast(pa.large_string())]).buffers()
        ends = np.frombuffer(offsets, np.int64, len(value) + 1)
        return {"texts": [member(ends), member(np.frombuffer(text, np.uint8, ends[-1]))]}
    if hasattr(value, "tocsr"):
        rows = value.tocsr()
        parts = [member(part) for part in (rows.data, rows.indices, rows.indptr)]
        return {"sparse": [parts, list(map(int, rows.shape)), value.format]}
    raise PaneError(f"A model file cannot hold a {type(value).__name__} without pickle.")


def _decode(value: Any, arrays: Any, device: Any) -> Any:
    if isinstance(value, list):
        return [_decode(each, arrays, device) for each in value]
    if not isinstance(value, dict):
        return value
    match value:
        case {"pairs": pairs}:
            return {key: _decode(each, arrays, device) for key, each in pairs}
        case {"tensor": name}:
            return torch.from_numpy(arrays[name]).to(device)
        case {"array": name}:
            return arrays[name]
        case {"matrix": name}:
            return np.asmatrix(arrays[name])
        case {"texts": names}:
            ends, text = (arrays[name] for name in names)
            texts = pa.LargeStringArray.from_buffers(
                len(ends) - 1, *map(pa.py_buffer, (ends, text))
            )
            texts.validate(full=True)
            return texts
        case {"sparse": [names, shape, layout]}:
            from scipy.sparse import csr_matrix

            return csr_matrix(tuple(arrays[name] for name in names), tuple(shape)).asformat(layout)
    raise KeyError(*value)
