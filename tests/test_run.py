"""`run_recbole`: settings, bad input and the model file."""

import json
import logging
import os
import pickle
import random
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import assert_same_weights, flags, python, start, wait_for, write_dataset

import recbole_pane
from recbole_pane import PaneError
from recbole_pane.cli.main import main as recbole_pane_main
from recbole_pane.cli.run_recbole import main
from recbole_pane.settings.config import file_settings
from recbole_pane.settings.defaults import ROOT, shipped
from recbole_pane.settings.parsing import parse_value
from recbole_pane.storage import model_file as storage
from recbole_pane.training import memory
from recbole_pane.training.config import build_config
from recbole_pane.training.progress import Progress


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
    shipped_rate = shipped("properties", "PANEGNN")["recipes"]["calibrated"]["learning_rate"]
    assert (config["learning_rate"], config["valid_metric"]) == (shipped_rate, "SignedNDCG@5")


def test_tuned_settings_reach_only_their_model_and_recipe():
    settings = {"tuned": True, "tuned_settings": {"PANEGNN": {"n_layers": 7}}}
    assert build_config("PANEGNN", "any", None, settings)["n_layers"] == 7
    unasked = {"tuned_settings": settings["tuned_settings"]}
    assert build_config("PANEGNN", "any", None, unasked)["n_layers"] != 7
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
    meant_for = "IGMC" if path.stem.startswith("igmc") else "PANEGNN"
    tuned = file_settings([name]).get("tuned_settings") or {meant_for: {}}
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
        (["--dislike_threshold=4"], "must be below --like_threshold"),
        (["--eval_args={split: {RS: [9, 0, 1]}}"], "validation set is empty"),
        (["--recipe=paper", "--learning_rate=1e30"], "NaN"),
        (["--dataset=absent"], "no folder"),
        (["--config_files=absent.yaml"], "absent.yaml"),
        (["--resume=absent.npz"], "absent.npz"),
        (["--epochs=9"], "given twice"),
        (["--nproc=0"], "nproc"),
        (["--user_inter_num_interval=5"], "must be an interval"),
        (["--eval_args={ordre: TO}"], "'split', 'order', 'group_by' or 'mode'"),
        (["--reg_weight=0.3"], "reg_weight would have no effect"),
        (["--feedback_factor=2"], "feedback_factor would have no effect"),
        (["--n_negatives=3"], "n_negatives would have no effect"),
        (["--variant=D", "--gamma=1.25"], "gamma would have no effect in variant D"),
        (["--softmax=sampled", "--train_batch_size=64"], "softmax would have no effect"),
        (["--model=EASE", "--learning_rate=0.3"], "learning_rate would have no effect"),
    ],
)
def test_bad_settings_get_a_message(toy, capsys, words, message):
    assert main(["--dataset=toy", *flags(toy), *words]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda frame: frame.rename(columns={"rating": "stars"}), "no 'rating' column"),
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
    stopping = {"epochs": 500, "eval_step": 1, "stopping_step": 2, "stopping_noise": 0}
    result = recbole_pane.run("BPR", "toy", **toy | stopping, learning_rate=0.1)
    progress = storage.read_model_file(result["model_file"])["training"]["progress"]
    assert progress["epochs_done"] == result["best_epochs"] + 3
    assert result["best_valid_score"] == max(score for *_, score in progress["curve"])


def test_training_does_not_stop_before_stopping_from(toy):
    stopping = {"epochs": 500, "eval_step": 1, "stopping_step": 0, "stopping_noise": 1000}
    result = recbole_pane.run("PANEGNN", "toy", **toy | stopping, stopping_from=17)
    assert (
        storage.read_model_file(result["model_file"])["training"]["progress"]["epochs_done"] == 17
    )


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

    def fail(file, *_, **__):
        file.write(b"half")
        raise OSError("disk full")

    monkeypatch.setattr(np.lib.format, "write_array", fail)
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


def test_a_setting_with_no_effect_may_repeat_its_default(toy):
    saved = recbole_pane.run("PANEGNN", "toy", variant="D", **toy)["config"]
    assert {"reg_weight", "gamma"} <= saved.keys()
    assert build_config("PANEGNN", "toy", None, saved)["variant"] == "D"


def test_a_result_file_replaces_no_input_and_no_model(ratings, tmp_path):
    settings = write_dataset(tmp_path, "toy", ratings)
    Path("mine.json").write_text('{"topk": [5]}')
    model_file = recbole_pane.run("Pop", "toy", **settings)["model_file"]
    for path in map(Path, ("toy/toy.inter", "mine.json", model_file)):
        before = path.read_bytes()
        with pytest.raises(PaneError, match=r"is an input|not replaced"):
            recbole_pane.run("Pop", "toy", "mine.json", result_file=path, **settings)
        assert path.read_bytes() == before


@pytest.mark.parametrize(("saved", "folder"), [(True, "saved"), (False, "log")])
def test_a_read_only_working_folder_is_named(toy, monkeypatch, saved, folder):
    # Modes do not bind root, so the answer is replaced.
    monkeypatch.setattr(os, "access", lambda *_, **__: False)
    monkeypatch.setattr(logging.getLogger(), "handlers", [])
    with pytest.raises(PaneError, match=f"Cannot write {folder}.*not a writable folder"):
        recbole_pane.run("Pop", "toy", saved=saved, **toy | {"epochs": 1})


def test_the_version_is_printed(capsys):
    for command in (main, recbole_pane_main):
        with pytest.raises(SystemExit):
            command(["--version"])
        assert capsys.readouterr().out == f"recbole-pane {recbole_pane.__version__}\n"


def host_state():
    root = logging.getLogger()
    generators = (
        random.getstate(),
        np.random.get_state()[1].tolist(),
        torch.get_rng_state().tolist(),
    )
    return generators, list(warnings.filters), list(root.handlers), root.level, dict(os.environ)


@pytest.mark.parametrize("call", ["run", "fit", "compare", "load_data_and_model"])
def test_a_library_call_leaves_its_host_alone(toy, ratings, monkeypatch, call):
    monkeypatch.setattr("recbole_pane.experiments.compare.report.plots.draw_all", lambda *_: {})
    monkeypatch.setattr(logging.getLogger(), "handlers", [])
    path = recbole_pane.run("BPR", "toy", seed=3, **toy)["model_file"]
    calls = {
        "run": lambda: recbole_pane.run("PANEGNN", "toy", **toy),
        "fit": lambda: recbole_pane.fit(ratings, epochs=2, use_gpu=False),
        "compare": lambda: recbole_pane.compare(["BPR"], "toy", "out", **toy),
        "load_data_and_model": lambda: recbole_pane.load_data_and_model(path),
    }
    before = host_state()
    calls[call]()
    assert host_state() == before


def test_a_check_at_chance_neither_stops_training_nor_outranks_one_above_it():
    at_chance = torch.tensor([0.1, -0.1] * 20)
    progress = Progress()

    def check(score, lead):
        progress.epochs_done += 1
        progress.count_gain(progress.record({}, score, 1, lead), None, 0)
        return progress.best_epochs, progress.checks_without_gain

    assert [check(score, at_chance) for score in (0, -0.1, -0.2)] == [(1, 0)] * 3
    assert check(-0.3, at_chance + 1) == (4, 0)
    assert check(0.0, at_chance) == (4, 1)
    assert check(-0.2, at_chance + 1) == (6, 0)
    assert check(-0.3, at_chance + 1.02) == (6, 1)
    assert check(-0.3, at_chance + 1.1) == (6, 0)


@pytest.mark.parametrize("metric", ["SignedNDCG@10", "Dislike@10"])
def test_a_slow_starter_is_not_stopped_for_showing_no_dislikes(toy, metric):
    settings = toy | {"epochs": 150, "eval_step": 3, "stopping_step": 1, "learning_rate": 0.003}
    result = recbole_pane.run("ENMF", "toy", valid_metric=metric, dropout_prob=0, **settings)
    popular = recbole_pane.run("Pop", "toy", **toy | {"epochs": 1})
    assert result["best_epochs"] > 9
    assert result["test_result"]["ndcg@10"] > 0.7 * popular["test_result"]["ndcg@10"]
