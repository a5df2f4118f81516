"""A model file's contents, as serving takes them."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import deepcopy
from pathlib import Path
from typing import Any, TypeAlias, TypedDict

import torch

from recbole_pane.data.catalogue import Catalogue
from recbole_pane.data.dataset import Dataset
from recbole_pane.data.signs import DISLIKE, LIKE, NEUTRAL, SEEN
from recbole_pane.errors import PaneError
from recbole_pane.output.files import PathLike
from recbole_pane.serving.checks import check_path
from recbole_pane.storage.model_file import map_tensors, read_model_file, write_model_file

Contents: TypeAlias = Mapping[str, Any]
_SIGN_NAMES = {"likes": LIKE, "dislikes": DISLIKE, "neutrals": NEUTRAL, "seen": SEEN}


class ModelInfo(TypedDict):
    """What a model file is. An older file has None for what it did not record."""

    model: str
    created: str | None
    version: str | None
    data: dict[str, int]
    catalogue: dict[str, object] | None
    thresholds: dict[str, float | None] | None
    rule: dict[str, float | None] | None
    validation: dict[str, Any] | None
    reading: dict[str, Any] | None
    settings: dict[str, Any]


def read_for_serving(path: PathLike) -> dict[str, Any]:
    """All of the file at `path` but the state of an unfinished run, on the CPU."""
    check_path(path)
    source = _source(path)
    contents = read_model_file(path) | {"source": source}
    contents.pop("training", None)
    if "events" not in contents:
        raise PaneError(f"{path} has no ids or history. RecBole's own trainer does not save them.")
    return contents


def write_contents(path: PathLike, contents: dict[str, Any]) -> None:
    """Write the model to `path`, which it then counts as having been read from."""
    write_model_file(path, {name: value for name, value in contents.items() if name != "source"})
    contents["source"] = _source(path)


def _source(path: PathLike) -> tuple[Path, int, int] | None:
    """Tells the file that is at `path` now from any that takes its place."""
    with suppress(OSError):
        status = Path(path).stat()
        return Path(path).resolve(), status.st_ino, status.st_mtime_ns
    return None


def has_been_replaced(contents: Contents, path: PathLike) -> bool:
    """Whether `contents` were read from `path`, which holds another file by now."""
    then = contents.get("source")
    now = _source(path)
    return then is not None and now is not None and then[0] == now[0] and then != now


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Waits until nobody else is replacing the model at `path`.

    The lock is the system's, on the file itself, so it dies with its process. Windows and some
    network drives have none: there, only `has_been_replaced` tells.
    """
    while sys.platform != "win32" and (source := _source(path)):
        import fcntl

        with Path(path).open("rb") as file:
            with suppress(OSError):
                fcntl.flock(file, fcntl.LOCK_EX)
            # Whoever held the lock may have put another file in its place.
            if _source(path) == source:
                yield
                return
    yield


def predicts_ratings(contents: Contents) -> bool:
    return "checkpoints" in (contents["other_parameter"] or {})


def on_device(value: Any, device: torch.device) -> Any:
    """`value` with every tensor in it on `device`."""
    return map_tensors(value, lambda _, tensor: tensor.detach().to(device))


def describe(contents: Contents) -> ModelInfo:
    stored = Dataset.from_state(contents)
    signs = stored.rows.signs
    data = {side: len(contents[side]) - 1 for side in ("users", "items")}
    data["ratings"] = len(signs)
    if contents["thresholds"]:
        data |= {name: int((signs == sign).sum()) for name, sign in _SIGN_NAMES.items()}
    info = ModelInfo(
        model=contents["config"]["model"],
        created=contents.get("created"),
        version=contents.get("written_by"),
        data=data,
        catalogue=None if stored.catalogue is None else _describe_catalogue(stored.catalogue),
        thresholds=contents["thresholds"],
        rule=(contents["other_parameter"] or {}).get("ranker", {}).get("rule"),
        validation=contents.get("validation"),
        reading=contents.get("reading"),
        settings=contents["config"],
    )
    return deepcopy(info)


def _describe_catalogue(catalogue: Catalogue) -> dict[str, object]:
    return {"items": len(catalogue), "columns": catalogue.kinds, "features": catalogue.features}
