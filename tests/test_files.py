import errno
import os
import stat
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from recbole_pane import PaneError
from recbole_pane.output.files import atomic_file, check_writable, write_text
from recbole_pane.storage.model_file import read_model_file, write_model_file

LISTS = pd.DataFrame({"user_id": ["a", "b"], "item_id": ["c", "d"], "score": [0.5, 0.25]})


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
        check_writable(name, kind="result")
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


def test_an_input_is_refused_under_any_name():
    write_text("data/toy/toy.inter", "rows")
    Path("soft").symlink_to("data/toy/toy.inter")
    Path("hard").hardlink_to("data/toy/toy.inter")
    for output in ("soft", "hard", "data/../data/toy/toy.inter"):
        for given in ("soft", Path("data/toy/toy.inter"), [None, ("hard",)]):
            with pytest.raises(PaneError, match="is an input"):
                check_writable(output, given)
    check_writable("hard", None, 3, LISTS, "", "\0", "x" * 5000, "absent")


@pytest.mark.parametrize("path", [".", "file/below", "/dev/fd/987", "loop"])
def test_an_impossible_place_is_named(path):
    Path("file").touch()
    Path("loop").symlink_to("loop")
    with pytest.raises(PaneError, match=f"Cannot write {path}"):
        check_writable(path)
