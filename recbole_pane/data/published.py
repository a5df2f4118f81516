"""Published splits, fetched from their authors' repositories at fixed commits."""

import hashlib
import io
import json
import random
from collections.abc import Mapping
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pandas as pd

from recbole_pane.data.download import new_folder
from recbole_pane.data.folder import PROTOCOL_FILE
from recbole_pane.errors import PaneError, suggestion
from recbole_pane.output.files import PathLike, check_writable

_HOST = "https://raw.githubusercontent.com"
_SIGFORMER = "StupidThree/SIGformer/ef1baa9dfb3bf46da45dc0453ddc5aaa80420cd3/data"
_SIREN = "cw-seo/SiReN-reco/dd8013302ce8783c2d8d7f2eb585276a17421987"
_TIMEOUT_SECONDS = 60
_MOST_BYTES = 200 * 10**6

_PARTS = ["train", "valid", "test"]
_FOLDS = range(1, 6)
_VALID_SHARE = 0.05
_COLUMNS = ["user_id:token", "item_id:token", "rating:float"]
_SIGFORMER_PROTOCOL = {"topk": [20], "valid_metric": "NDCG@20", "mask_valid": False}
_FOLD_PROTOCOL = {"topk": [5, 10, 15], "refit": True}

# By the file's folder and name. Those of the Amazon-Book and Yelp folds are not known.
_SHA256 = {
    "amazon-music/train.txt": "e9c1585af45827ef4b5e9d351b3523785e62694440678f0c0ada8ae1b3298c92",
    "amazon-music/valid.txt": "b60f7fd415fe27aa24a62313f4602f3551bb9480f7bbea479f0fa9307dcd8669",
    "amazon-music/test.txt": "a495dc54a11a4a5d31d065f0dd25055b96d921a9e737c89f634bf3b875247397",
    "epinions/train.txt": "01162fc4b545a625e40f60339121178f75392d8d7f568906c35d852052e57638",
    "epinions/valid.txt": "5fa19141b894221eadefd5fbdb6c0e020dd68317c49f39db8c8c0bba07018f03",
    "epinions/test.txt": "aec9223f871008796059dd9601e6a8ccf0a5752a3f84ec261b5546af13566043",
    "KuaiRec/train.txt": "6cba17ca5dcc033f91466ffccbc7096471a1ac63e128e4b6ca925a8accdaa25b",
    "KuaiRec/valid.txt": "eb7a5eb4b6f17d1325fe05f046f6204fae5a3f9fbf39022ce72fd32e5e4282a8",
    "KuaiRec/test.txt": "37ac19eb3ac00182a2b436d51f7d0c20f0c07f4f3d7172685b30619cb4bc11ea",
    "ml-1m/test_1m1.dat": "0ceed1eae31fa0f3dd8bea5209336b7b9456830ef26ae8f74a39f3b9b64a5268",
    "ml-1m/test_1m2.dat": "92b945ad0ed8e8b0cefd8bced7f7e112147965d40385d75cb33182c0cfbd6dd5",
    "ml-1m/test_1m3.dat": "bc0e086ea8eb19b6fe301dc5e10abb30549191827cc439cb8148dbff206d5da0",
    "ml-1m/test_1m4.dat": "ac94bfcdaecb002b545b9815e2360ad5bb4d3d1a2ef608e7b7e05ceb043a0113",
    "ml-1m/test_1m5.dat": "619d54e035569f3ba67b4b9b8e580cef3d773ad2b6d99eecc2483e631334a55d",
}


@dataclass(frozen=True)
class _Split:
    """Three files, one for each part; or, with a `fold`, the test files of all five folds."""

    paths: list[str]
    protocol: Mapping[str, object]
    fold: int | None = None
    separator: str = ","
    named_columns: tuple[str, ...] | None = None  # in a file that has a header


def _sigformer(folder: str) -> _Split:
    paths = [f"{_SIGFORMER}/{folder}/{part}.txt" for part in _PARTS]
    return _Split(paths, _SIGFORMER_PROTOCOL, separator=r"\s+")


def _folds(name: str, stem: str, columns: tuple[str, ...] | None = None) -> dict[str, _Split]:
    paths = [f"{_SIREN}/{name}/test_{stem}{fold}.dat" for fold in _FOLDS]
    return {
        f"{name}-fold{fold}": _Split(paths, _FOLD_PROTOCOL, fold, named_columns=columns)
        for fold in _FOLDS
    }


_SPLITS = {
    "amazon-music": _sigformer("amazon-music"),
    "epinions": _sigformer("epinions"),
    "kuairec-binary": _sigformer("KuaiRec"),
    **_folds("ml-1m", "1m"),
    **_folds("amazon-book", "amazon", ("userId", "movieId", "rating")),
    **_folds("yelp", "yelp", ("userId", "movieId", "rating")),
}


def fetch_dataset(name: str, data_path: PathLike = "dataset") -> Path:
    """Download a published split, and write its three parts and its protocol.yaml.

    Args:
        name: amazon-music, epinions, kuairec-binary, or ml-1m-foldK, amazon-book-foldK or
            yelp-foldK with K from 1 to 5.
        data_path: The folder of data sets.

    Returns:
        The folder `data_path/name`, which appears whole or not at all. One that is already there
        is never changed.
    """
    if not isinstance(name, str) or name not in _SPLITS:
        raise PaneError(
            f"There is no published split {name!r}.{suggestion(str(name), _SPLITS)} The names are "
            f"{', '.join(_SPLITS)}."
        )
    split = _SPLITS[name]
    folder = Path(data_path, name)
    check_writable(folder / PROTOCOL_FILE)
    tables = [_read(split, path) for path in split.paths]
    if split.fold:
        tables = _parts_of_fold(tables, split.fold)
    files = {
        f"{name}.{part}.inter": _as_atomic_file(table)
        for part, table in zip(_PARTS, tables, strict=True)
    }
    protocol = {"benchmark_filename": _PARTS, **split.protocol}
    lines = [f"{setting}: {json.dumps(value)}\n" for setting, value in protocol.items()]
    files[PROTOCOL_FILE] = "".join(lines)
    _write_folder(folder, files)
    return folder


def fetch_whole_ml_1m(folder: Path) -> None:
    """Write ml-1m.inter from the five folds, which hold every rating but none of the times."""
    split = _SPLITS["ml-1m-fold1"]
    ratings = pd.concat(_read(split, path) for path in split.paths)
    ratings = ratings.sort_values("user_id:token", kind="stable")
    _write_folder(folder, {"ml-1m.inter": _as_atomic_file(ratings)})


def _download(path: str) -> bytes:
    url = f"{_HOST}/{path}"
    try:
        with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            content = response.read(_MOST_BYTES + 1)
            n_missing = response.length
    except (OSError, HTTPException) as error:
        raise PaneError(f"The download of {url} failed ({error}).") from error
    if len(content) > _MOST_BYTES:
        raise PaneError(f"{url} is larger than {_MOST_BYTES:,} bytes, so it is not the split.")
    if n_missing:
        raise PaneError(f"The download of {url} was cut short. Try again.")
    checksum = _SHA256.get("/".join(path.split("/")[-2:]))
    if checksum and hashlib.sha256(content).hexdigest() != checksum:
        raise PaneError(f"{url} is not the published file: its SHA-256 checksum differs.")
    return content


def _read(split: _Split, path: str) -> pd.DataFrame:
    content = io.BytesIO(_download(path))
    header = 0 if split.named_columns else None
    columns = split.named_columns or range(3)
    types = dict(zip(columns, ("int64", "int64", "float64"), strict=True))
    try:
        table = pd.read_csv(content, sep=split.separator, header=header, dtype=types)[list(types)]
        if table.empty or not np.isfinite(table).all(axis=None):
            raise ValueError("a number is missing")
    except (ValueError, KeyError) as error:
        raise PaneError(f"{path} does not hold users, items and ratings ({error}).") from error
    return table.set_axis(_COLUMNS, axis=1)


def _parts_of_fold(folds: list[pd.DataFrame], fold: int) -> list[pd.DataFrame]:
    """The folds have no validation part, so a fixed 5% of the training rows become one."""
    others = pd.concat(folds[: fold - 1] + folds[fold:])
    others = others.sort_values("user_id:token", kind="stable")
    # Python's generator, since its numbers for a seed never change.
    generator = random.Random(0)
    is_valid = np.array([generator.random() < _VALID_SHARE for _ in range(len(others))])
    return [others[~is_valid], others[is_valid], folds[fold - 1]]


def _as_atomic_file(table: pd.DataFrame) -> str:
    return table.to_csv(sep="\t", index=False, float_format="%g", lineterminator="\n")


def _write_folder(folder: Path, files: Mapping[str, str]) -> None:
    if folder.exists() and any(folder.iterdir()):
        for name, text in files.items():
            if not (folder / name).is_file() or (folder / name).read_bytes() != text.encode():
                raise PaneError(
                    f"{folder} is already there, and its {name} is not the published one. Move "
                    "the folder, or choose another --data_path."
                )
        return
    with new_folder(folder) as draft:
        for name, text in files.items():
            (draft / name).write_bytes(text.encode())
