import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import torch
from scipy import sparse

from recbole_pane import PaneError
from recbole_pane.storage.model_file import (
    FORMAT,
    FORMAT_VERSION,
    read_model_file,
    write_model_file,
)

CONTENTS = {
    "config": {"topk": [10], np.int64(3): None},
    "weights": torch.arange(3000.0).view(30, 100).T,
    "odd": [torch.tensor(2), np.zeros((0, 3)), np.array([True]), np.array(["é"])],
    "ids": [pa.array(["", "é", "abc"]), pa.array([""])],
    "similarity": sparse.csc_matrix(np.eye(3)),
}


def plain(value):
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list):
        return [plain(each) for each in value]
    if sparse.issparse(value):
        return value.format, value.toarray().tolist()
    if isinstance(value, np.ndarray | torch.Tensor):
        return value.dtype, tuple(value.shape), value.tolist()
    return value.tolist() if isinstance(value, pa.Array) else value


@pytest.fixture
def whole():
    write_model_file("model.npz", CONTENTS)
    return Path("model.npz").read_bytes()


def write_by_hand(contents, save=np.savez, **arrays):
    manifest = json.dumps({"format": FORMAT, "version": FORMAT_VERSION, "contents": contents})
    save("model.npz", manifest=np.frombuffer(manifest.encode(), np.uint8), **arrays)


def test_a_file_or_a_pipe_gives_back_what_was_written(whole):
    assert plain(read_model_file("model.npz")) == plain(CONTENTS)
    write_model_file("small.npz", {"value": 1})
    reading, writing = os.pipe()
    os.write(writing, Path("small.npz").read_bytes())
    os.close(writing)
    assert read_model_file(f"/dev/fd/{reading}") == {"value": 1}
    os.close(reading)


def test_damage_anywhere_gives_the_right_contents_or_an_error(whole):
    random = np.random.default_rng(0)
    expected = plain(CONTENTS)
    values = whole.index(np.float32(1).tobytes())
    # The long array's values are all alike to the reader, so most of them are spared.
    places = np.r_[: values + 100, values + 11_900 : len(whole)]
    n_refused = 0
    for trial in range(900):
        spoilt = bytearray(whole)
        for place in random.choice(places, 1 + trial % 2):
            spoilt[place] ^= 1 << random.integers(8)
        if trial % 10 == 0:
            del spoilt[random.choice(places) :]
        Path("bad.npz").write_bytes(spoilt)
        try:
            assert plain(read_model_file("bad.npz")) == expected
        except PaneError as error:
            assert "bad.npz is damaged" in str(error)
            n_refused += 1
    assert n_refused > 600


@pytest.mark.parametrize("only", [None, ["config"]])
def test_a_smaller_shape_in_a_header_is_damage_even_where_it_is_not_asked_for(whole, only):
    Path("bad.npz").write_bytes(whole.replace(b"(100, 30)", b"(100, 10)"))
    with pytest.raises(PaneError, match="damaged"):
        read_model_file("bad.npz", only=only)


@pytest.mark.parametrize(
    ("columns", "offsets"), [([0, 9], [0, 1, 2]), ([0, -1], [0, 1, 2]), ([0, 1], [0, 9, 0])]
)
def test_sparse_indices_are_validated(columns, offsets):
    write_by_hand(
        {"m": {"sparse": [["a", "b", "c"], [2, 2], "csc"]}}, a=np.ones(2), b=columns, c=offsets
    )
    with pytest.raises(PaneError, match="damaged"):
        read_model_file("model.npz")


@pytest.mark.parametrize(
    ("contents", "array", "save"),
    [
        ({"x": json.loads("[" * 100 + "]" * 100)}, [], np.savez),
        ({"x": [{"array": "a"}] * 2}, [1], np.savez),
        ({"x": {"array": "a"}}, np.array([{}]), np.savez),
        ({"x": {"array": "a"}}, np.zeros(10**6), np.savez_compressed),
        ([], [], np.savez),
    ],
)
def test_a_file_that_we_would_not_write_is_refused(contents, array, save):
    write_by_hand(contents, save, a=array)
    with pytest.raises(PaneError, match="damaged"):
        read_model_file("model.npz")


def test_a_header_cannot_claim_more_than_the_file_holds(whole):
    with zipfile.ZipFile("model.npz") as source, zipfile.ZipFile("bad.npz", "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(b"30), }" + b" " * 9, b"30000000000), }"))
    with pytest.raises(PaneError, match="damaged"):
        read_model_file("bad.npz")


def test_what_could_not_be_read_is_not_written():
    for value in (json.loads("[" * 100 + "]" * 100), {(1, 2): 3}, object()):
        with pytest.raises(PaneError, match="cannot hold"):
            write_model_file("model.npz", {"value": value})
    assert not list(Path().iterdir())
