"""`run_recbole`: settings, bad input and the model file."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import assert_same_weights, flags, python, start, wait_for, write_dataset

import recbole_pane
from recbole_pane import PaneError
from recbole_pane.cli.run_recbole import main
from recbole_pane.settings.config import build_config
from recbole_pane.settings.parsing import parse_value
from recbole_pane.settings.shipped import ROOT, read_config_files
from recbole_pane.storage import model_file as storage
from recbole_pane.training import memory


def test_the_command_on_the_bundled_data():
    assert main(["-m", "PANEGNN", "-d", "ml-100k", "--epochs", "10", "--result_file=r.json"]) == 0
    result = json.loads(Path("r.json").read_text())
    assert result["test_result"]["ndcg@10"] > 0.24
    assert result["config"]["valid_metric"] == "SignedNDCG@10"
    assert result["seconds"].keys() == {"load", "train", "evaluate"}
    assert Path(result["model_file"]).is_file()


def test_a_plain_run_loads_neither_ray_nor_plots(toy):
    code = f"""
import sys, recbole_pane
assert "torch" not in sys.modules
recbole_pane.run("PANEGNN", "toy", **{toy})
print([name for name in ("ray", "matplotlib", "optuna", "torch._dynamo") if name in sys.modules])
"""
    assert python(code).strip() == "[]"


def test_precedence(tmp_path):
    (tmp_path / "mine.yaml").write_text("temperature: 0.3\nn_layers: 5\ntopk: [5, 20]\n")
    config = build_config("PANEGNN", "kuairec", "mine.yaml", {"n_layers": "1"})
    assert (config["n_layers"], config["temperature"], config["like_threshold"]) == (1, 0.3, 2)
    assert (config["learning_rate"], config["valid_metric"]) == (0.05, "SignedNDCG@5")


def test_tuned_settings_reach_only_their_model_and_recipe():
    settings = {"tuned_settings": {"PANEGNN": {"n_layers": 7}}}
    assert build_config("PANEGNN", "any", None, settings)["n_layers"] == 7
    for model, more in (
        ("LightGCN", {}),
        ("PANEGNN", {"recipe": "paper"}),
        ("PANEGNN", {"tuned": False}),
    ):
        assert build_config(model, "any", None, settings | more)["n_layers"] != 7


@pytest.mark.parametrize(
    "path", sorted((ROOT / "dataset_configs").glob("*.yaml")), ids=lambda p: p.stem
)
def test_shipped_configs_are_valid(path):
    name = f"dataset_configs/{path.name}"
    tuned = read_config_files([name]).get("tuned_settings") or {"PANEGNN": {}}
    for model, settings in tuned.items():
        config = build_config(model, "any", name, settings)
        assert config["model"] == model


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-3", 0.001),
        ("[5, 10]", [5, 10]),
        ("{'split':{'RS':[8,1,1]}}", {"split": {"RS": [8, 1, 1]}}),
        ("False", False),
        ("None", None),
        *[
            (text, text)
            for text in (
                "2020-1",
                "007",
                "\t",
                "::",
                "[5,inf)",
                "1+1",
                "exit(3)",
                "[!!python/name:os.getcwd '']",
            )
        ],
    ],
)
def test_values_are_parsed_and_never_evaluated(text, value):
    assert parse_value(text) == value


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--embeding_size=8"], "Did you mean 'embedding_size'"),
        (["--model=PaneGNN"], "Did you mean 'PANEGNN'"),
        (["--model=NeuMF", "--learning_rat=1"], "Did you mean 'learning_rate'"),
        (["--dropout_prob=1.5"], "dropout_prob is 1.5, but must be less than 1"),
        (["--learning_rate=-1"], "learning_rate is -1"),
        (["--delta=2"], "probability"),
        (["--recipe=papr"], "calibrated, paper"),
        (["--topk=[500]"], "only 90 items"),
        (["--valid_metric=NDCG@7"], "valid_metric"),
        (["--like_threshold=6"], "no likes"),
        (["--dislike_threshold=4"], "must be below like_threshold"),
        (["--eval_args={split: {RS: [9, 0, 1]}}"], "validation set is empty"),
        (["--recipe=paper", "--learning_rate=1e30"], "NaN"),
        (["--dataset=absent"], "no folder"),
        (["--config_files=absent.yaml"], "absent.yaml"),
        (["--resume=absent.npz"], "absent.npz"),
        (["--epochs=9"], "given twice"),
        (["--nproc=0"], "nproc"),
    ],
)
def test_bad_settings_get_a_message(toy, capsys, words, message):
    assert main(["--dataset=toy", *flags(toy), *words]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda frame: frame.drop(columns="rating"), "no 'rating' column"),
        (
            lambda frame: frame.assign(rating=frame["rating"].mask(frame.index == 4)),
            "line 6: the rating is missing",
        ),
        (
            lambda frame: frame.assign(rating=["1", "x"] * 960),
            "line 3: the rating 'x' is not a number",
        ),
        (
            lambda frame: frame.assign(rating=frame["rating"] * 2),
            r"2, 4, 6, 8, 10\) have no clear threshold",
        ),
        (lambda frame: frame[:0], "No ratings"),
    ],
)
def test_bad_data_gets_a_message(ratings, tmp_path, spoil, message):
    with pytest.raises(PaneError, match=message):
        recbole_pane.run("PANEGNN", "bad", **write_dataset(tmp_path, "bad", spoil(ratings)))


def test_a_job_that_cannot_fit_is_refused(toy, monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda _: 1000)
    with pytest.raises(PaneError, match="Lower embedding_size"):
        recbole_pane.run("PANEGNN", "toy", **toy)


def test_a_seed_repeats_exactly_on_two_threads():
    torch.set_num_threads(2)
    runs = [recbole_pane.run(epochs=3, use_gpu=False, seed=seed) for seed in (1, 1, 2)]
    assert_same_weights(runs[0], runs[1])
    assert runs[0]["test_result"] == runs[1]["test_result"] != runs[2]["test_result"]


def test_early_stopping_keeps_the_best_epoch(toy):
    result = recbole_pane.run(
        "BPR", "toy", **toy | {"epochs": 500, "eval_step": 1}, stopping_step=2, learning_rate=0.1
    )
    progress = storage.read_model_file(result["model_file"])["training"]["progress"]
    assert progress["epochs_done"] == result["best_epochs"] + 3
    assert result["best_valid_score"] == max(score for *_, score in progress["curve"])


def test_a_killed_run_leaves_a_file_that_resumes_to_the_same_end(toy):
    settings = toy | {"epochs": 200, "stopping_step": 200, "refit": True, "eval_step": 5}
    child = start(
        "run_recbole",
        "--dataset=toy",
        *flags(settings),
    )
    [path] = wait_for(lambda: list(Path().glob("saved/*.npz")), child)
    child.kill()
    child.wait()
    assert storage.read_model_file(path)["training"]["progress"]["epochs_done"] < 200
    resumed, whole = recbole_pane.run(resume=path), recbole_pane.run("PANEGNN", "toy", **settings)
    assert_same_weights(resumed, whole)
    assert resumed["test_result"] == whole["test_result"]


def test_resuming_on_other_rows_is_refused(toy):
    path = recbole_pane.run("PANEGNN", "toy", **toy)["model_file"]
    with pytest.raises(PaneError, match="not the ones"):
        recbole_pane.run(resume=path, seed=5)
    with pytest.raises(PaneError, match="must keep its recipe"):
        recbole_pane.run(resume=path, recipe="paper")


def test_epochs_after_the_last_check_count_and_do_not_disturb_a_resumed_run(toy):
    settings = toy | {"eval_step": 4, "learning_rate": 1e-7}
    short = recbole_pane.run("PANEGNN", "toy", **settings | {"epochs": 7})
    assert short["best_epochs"] == 7
    whole = recbole_pane.run("PANEGNN", "toy", **settings | {"epochs": 12})
    assert_same_weights(recbole_pane.run(resume=short["model_file"], epochs=12), whole)


def test_a_failed_write_leaves_the_old_file(monkeypatch):
    storage.write_model_file("m.npz", {"value": 1})

    def fail(file, **_):
        file.write(b"half")
        raise OSError("disk full")

    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(OSError, match="disk full"):
        storage.write_model_file("m.npz", {"value": 2})
    assert storage.read_model_file("m.npz") == {"value": 1}
    assert [path.name for path in Path().iterdir()] == ["m.npz"]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: data[: len(data) // 2],
        lambda data: data[:90_000] + bytes([data[90_000] ^ 1]) + data[90_001:],
        lambda _: b"",
        lambda _: pickle.dumps({"config": 1}),
    ],
)
def test_a_damaged_model_file_is_named(model_file, spoil):
    Path("bad.npz").write_bytes(spoil(model_file.read_bytes()))
    with pytest.raises(PaneError, match=r"bad\.npz is damaged"):
        storage.read_model_file("bad.npz")


def test_a_newer_format_asks_for_an_upgrade(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT_VERSION", 99)
        storage.write_model_file("m.npz", {})
    with pytest.raises(PaneError, match="version 99"):
        storage.read_model_file("m.npz")
