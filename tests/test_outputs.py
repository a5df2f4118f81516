"""What a command may replace, and what it leaves when it is stopped."""

import signal
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import python

import recbole_pane
from recbole_pane.cli.arguments import exit_status
from recbole_pane.cli.main import main
from recbole_pane.output.files import atomic_file, begins_as

COMMANDS = [
    "recommend m.npz --users u1 --output",
    "predict m.npz --pairs later.csv --output",
    "similar m.npz --to i1 --output",
]


@pytest.fixture(autouse=True)
def inputs(model_file, scratch_folder):
    Path("m.npz").write_bytes(model_file.read_bytes())
    unrated = recbole_pane.Recommender.load("m.npz", "cpu").recommend("u1")
    unrated[["user_id", "item_id"]].assign(rating=5).to_csv("later.csv", index=False)


def is_refused(words, capsys):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status = main(words.split())
    is_untouched = {path: path.read_bytes() for path in Path().iterdir()} == before
    return status == 1 and is_untouched and "is not replaced" in capsys.readouterr().err


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet", "txt"])
def test_a_table_is_replaced_only_by_the_command_that_wrote_it(suffix, capsys):
    for number, writer in enumerate(COMMANDS):
        name = f"{number}.{suffix}"
        assert main([*writer.split(), name]) == 0
        assert main([*writer.split(), name]) == 0
        assert all(is_refused(f"{other} {name}", capsys) for other in COMMANDS if other != writer)
    assert main([*COMMANDS[0].split(), f"0.{suffix}", "--unknown=popular"]) == 0


@pytest.mark.parametrize(
    "header", ["buyer,article,stars,when", "name,email", "user_id,item_id", "user_id,item_id,score"]
)
def test_a_table_of_the_users_own_is_kept(header, capsys):
    table = pd.DataFrame({name: ["a"] for name in header.split(",")})
    table.to_csv("own.csv", index=False)
    table.to_json("own.jsonl", orient="records", lines=True)
    table.to_parquet("own.parquet")
    Path("text.parquet").write_text(header)
    for name in ("own.csv", "own.jsonl", "own.parquet", "text.parquet"):
        assert all(is_refused(f"{command} {name}", capsys) for command in COMMANDS)


@pytest.mark.parametrize(
    ("command", "name", "foreign"),
    [
        ("explain m.npz --user u1 --picture", "p.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR a photo"),
        ("explain m.npz --user u1 --picture", "p.pdf", b"%PDF-1.4\n%\xe2\xe3\xcf\xd3 a contract"),
        ("explain m.npz --user u1 --picture", "p.svg", b'<?xml version="1.0"?><svg>a logo</svg>'),
        ("evaluate m.npz later.csv --result_file", "r.json", b'{\n  "versions": {}\n}'),
        ("export m.npz --output", "v.npz", None),
        ("fit later.csv --model=Pop --output", "new.npz", None),
    ],
)
def test_other_outputs_replace_only_their_like(command, name, foreign, capsys):
    Path(name).touch()
    assert main([*command.split(), name]) == 0
    assert main([*command.split(), name]) == 0
    if foreign:
        Path(name).write_bytes(foreign)
    else:
        np.savez(name, item_ids=np.arange(2))
    assert is_refused(f"{command} {name}", capsys)


def test_a_runs_result_is_known_again(toy):
    recbole_pane.run("Pop", "toy", result_file="r.json", **toy | {"epochs": 1})
    assert begins_as("result", Path("r.json").read_bytes())


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_to_stop_removes_the_draft(name):
    number = getattr(signal, name, signal.SIGTERM)
    handler = signal.signal(number, signal.SIG_DFL)

    def write():
        with atomic_file("out/model.npz"):
            assert len(list(Path("out").iterdir())) == 1
            signal.raise_signal(number)

    with pytest.raises(SystemExit, match=str(128 + number)):
        exit_status("test", write)
    assert not list(Path("out").iterdir())
    assert signal.signal(number, signal.SIG_IGN) == signal.SIG_DFL
    assert exit_status("as under nohup", write) == 0
    signal.signal(number, handler)


@pytest.mark.parametrize("allocate", [bytearray, np.empty, torch.empty])
def test_a_lack_of_memory_is_a_refusal(allocate, capsys):
    assert exit_status("test", lambda: allocate(2**58)) == 1
    assert "does not fit in the memory" in capsys.readouterr().err
    with pytest.raises(RuntimeError, match="negative"):
        exit_status("test", lambda: torch.empty(-1))


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
def test_a_command_under_ulimit_gives_no_traceback():
    code = """
import resource, sys, psutil
from recbole_pane.cli.main import main
main("recommend m.npz --users u1 --output o.csv".split())
limit = psutil.Process().memory_info().vms + 2**22
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
sys.stderr = sys.stdout
print(main("recommend m.npz -k 90 --output o.csv --users".split() + ["u1"] * 20_000))
"""
    assert python(code).endswith("ask for less at once.\n1\n")
    assert len(pd.read_csv("o.csv")) == 10
