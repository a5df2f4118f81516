import errno
import json
import os
import signal
import stat
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from recbole_pane import PaneError
from recbole_pane.output.figures import figure, save
from recbole_pane.output.files import atomic_file, check_writable, exit_on_sigterm, write_text
from recbole_pane.storage.model_file import read_model_file, write_model_file

LISTS = pd.DataFrame({"user_id": ["a", "b"], "item_id": ["c", "d"], "score": [0.5, 0.25]})
KINDS = ["model", "vectors", "result", "table", "picture"]


def mode_of(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o400, 0o666])
def test_the_mode_is_kept_and_the_draft_is_never_more_open(mode):
    write_text("out", "old")
    Path("out").chmod(mode)
    Path("link").symlink_to("out")
    with atomic_file("link") as file:
        [draft] = Path().glob(".*.part")
        assert mode_of(draft) & ~mode == 0
        file.write(b"new")
    assert (mode_of("out"), Path("out").read_text()) == (mode, "new")
    assert Path("link").is_symlink()


def test_a_new_file_follows_the_umask_and_may_have_a_long_name():
    Path("plain").touch()
    write_text("n" * 255, "text")
    assert mode_of("n" * 255) == mode_of("plain")


@pytest.mark.parametrize("opening", ["ab", "r+b"])
def test_an_open_file_is_appended_to(opening):
    Path("log").write_text("earlier\n")
    with Path("log").open(opening) as log:
        name = f"/dev/fd/{log.fileno()}"
        check_writable(name, kind="table")
        write_text(name, "later\n")
        with pytest.raises(PaneError, match="is an input"):
            check_writable(name, "log")
        with pytest.raises(PaneError, match="regular file"):
            check_writable(name, kind="model")
    assert Path("log").read_text() == "earlier\nlater\n"


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_standard_output_keeps_its_earlier_lines(capfd, name):
    os.write(1, b"earlier\n")
    check_writable(name, kind="result")
    write_text(name, "later\n")
    assert capfd.readouterr().out == "earlier\nlater\n"


def test_archives_and_parquet_survive_appending():
    with Path("model").open("ab") as log:
        write_model_file(f"/dev/fd/{log.fileno()}", {"values": np.arange(3)})
    assert read_model_file("model")["values"].tolist() == [0, 1, 2]
    with Path("table").open("ab") as log, atomic_file(f"/dev/fd/{log.fileno()}") as file:
        LISTS.to_parquet(file)
    assert pd.read_parquet("table").equals(LISTS)


def test_a_full_disk_names_the_path_and_keeps_the_old_file(monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_text("out.csv", "old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"No space left on device: 'out\.csv'"):
        write_text("out.csv", "new")
    assert [path.read_text() for path in Path().iterdir()] == ["old"]


def test_sigterm_removes_the_draft():
    with pytest.raises(SystemExit, match="143"), exit_on_sigterm(), atomic_file("out.csv"):
        signal.raise_signal(signal.SIGTERM)
    assert not list(Path().iterdir())
    with atomic_file("out.csv"):
        assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_an_input_is_refused_under_any_name():
    write_text("data/toy/toy.inter", "rows")
    Path("soft").symlink_to("data/toy/toy.inter")
    Path("hard").hardlink_to("data/toy/toy.inter")
    for output in ("soft", "hard", "data/../data/toy/toy.inter"):
        for given in ("soft", Path("data/toy"), [None, ("hard",)]):
            with pytest.raises(PaneError, match="is an input"):
                check_writable(output, given)
    check_writable("data/toy/new.json", "data/toy")
    check_writable("hard", None, 3, LISTS, "", "\0", "x" * 5000, "absent")


@pytest.mark.parametrize("path", [".", "file/below", "/dev/fd/987", "loop"])
def test_an_impossible_place_is_named(path):
    Path("file").touch()
    Path("loop").symlink_to("loop")
    with pytest.raises(PaneError, match=f"Cannot write {path}"):
        check_writable(path)


def test_a_file_is_replaced_only_by_its_own_kind():
    write_model_file("model", {})
    Path("cut model").write_bytes(Path("model").read_bytes()[:100])
    np.savez("vectors.npz", item_ids=np.arange(2))
    np.savez("own.npz", mine=np.arange(2))
    LISTS.to_parquet("parquet")
    LISTS.assign(rating=1).to_parquet("rated parquet")
    with figure(1, 1) as drawn:
        for suffix in ("png", "svg", "pdf"):
            save(drawn, f"p.{suffix}")
    expected = {"model": "model", "cut model": "model", "vectors.npz": "vectors", "own.npz": None}
    expected |= {"parquet": "table", "rated parquet": None}
    expected |= dict.fromkeys(["p.png", "p.svg", "p.pdf"], "picture")
    texts = {
        json.dumps({"test_result": {}}, indent=2): "result",
        LISTS.to_csv(index=False): "table",
        LISTS.to_csv(index=False, sep="\t"): "table",
        LISTS.to_json(orient="records", lines=True): "table",
        "user_id  item_id  rating\na        b        4.5\n": "table",
        "userId,movieId,rating\n1,2,3\n": None,
        "1\t2\t3\n": None,
        "user_id:token\titem_id:token\n1\t2\n": None,
        "topk: [10, 20]\n": None,
        "# mine\nepochs: 3\n": None,
        '{"epochs": 3}': None,
        "Notes to myself\n": None,
    }
    for number, (text, kind) in enumerate(texts.items()):
        write_text(f"text{number}", text)
        expected[f"text{number}"] = kind
    Path("empty").touch()
    for kind in KINDS:
        check_writable("empty", kind=kind)
        for name, own_kind in expected.items():
            if kind == own_kind:
                check_writable(name, kind=kind)
                continue
            with pytest.raises(PaneError, match="is not replaced"):
                check_writable(name, kind=kind)
