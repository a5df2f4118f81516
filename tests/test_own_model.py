"""A user's own model, by every way in."""

import re
import shlex
import sys
from pathlib import Path

import own_models
import pandas as pd
import pytest
from helpers import DOCS, assert_same_weights, flags, free_port, trained
from recbole.config import Config
from recbole.quick_start import run_recbole

import recbole_pane
from recbole_pane import PaneError
from recbole_pane.cli import main
from recbole_pane.cli import run_recbole as command
from recbole_pane.models.hooks import Hooks
from recbole_pane.ranking.scorer import SCORERS

PAGE = (DOCS / "own-model.md").read_text(encoding="utf-8")
SMALL_VAES = {
    "MultiVAE": {"mlp_hidden_size": [8], "latent_dimension": 4},
    "RecVAE": {"hidden_dimension": 8, "latent_dimension": 4},
}


@pytest.fixture(autouse=True)
def quick(monkeypatch, quick_compare):
    monkeypatch.setattr("psutil.cpu_percent", lambda **_: 0)


@pytest.fixture
def documented_modules(tmp_path, monkeypatch):
    modules = dict(re.findall(r"```python\n# (\w+)\.py\n(.*?)```", PAGE, re.DOTALL))
    for name, code in modules.items():
        Path(f"{name}.py").write_text(code, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    yield
    for name in modules:
        sys.modules.pop(name, None)


def commands_under(heading):
    block = PAGE.partition(heading)[2].split("```sh\n")[1].partition("```")[0]
    return block.replace("ml-100k", "toy").replace("196", "u0").splitlines()


def test_the_manuals_scorer_serves_only_with_its_plugin(ratings, documented_modules):
    ratings.to_csv("ratings.csv", index=False)
    fit, recommend = (shlex.split(line)[1:] for line in commands_under("## Your own scorer"))
    assert main.main([*fit, "--epochs=2", "--use_gpu=False"]) == 0
    del sys.modules["nearest"], SCORERS["nearest"]
    with pytest.raises(PaneError, match="of the kind 'nearest'"):
        recbole_pane.Recommender.load("nearest.npz")
    assert main.main([*recommend, "--output=lists.csv"]) == 0
    scores = pd.read_csv("lists.csv")["score"]
    assert len(scores) == 10
    assert (scores < 0).all()


def test_the_manuals_commands_run(toy, ratings, documented_modules):
    ratings.to_csv("ratings.csv", index=False)
    programs = {"run_recbole": command.main, "recbole-pane": main.main}
    for line in commands_under("## Running them"):
        program, *words = shlex.split(line)
        settings = {k: v for k, v in toy.items() if k != "data_path" or words[0] != "fit"}
        assert programs[program]([*words, *flags(settings)]) == 0
    assert pd.read_csv("out/results.csv")["ndcg@10"].nunique() == 3
    del sys.modules["signed_mf"]
    assert len(recbole_pane.Recommender.load("model.npz").recommend(["u0"], k=3)) == 3
    assert "signed_mf" not in sys.modules


def test_the_manual_lists_every_hook():
    assert not [name for name in vars(Hooks) if name[0] != "_" and f"`{name}`" not in PAGE]


def test_a_subclass_inherits_defaults_and_declares_checked_settings(toy, documented_modules):
    parent = recbole_pane.run("PANEGNN", "toy", embedding_size=32, **toy)
    child = recbole_pane.run("spread.SpreadPANE", "toy", spread_weight=0, **toy)
    assert child["config"] == parent["config"] | {"model": "SpreadPANE", "spread_weight": 0}
    assert child["test_result"] == parent["test_result"]
    assert Config("spread.SpreadPANE", "toy", config_dict=toy)["spread_weight"] == 0.1
    for wrong, message in (({"spread_weight": -1}, "must be"), ({"spred_weight": 1}, "you mean")):
        with pytest.raises(PaneError, match=message):
            recbole_pane.run("spread.SpreadPANE", "toy", **wrong, **toy)


def test_an_empty_subclass_gives_panegnns_figures(toy):
    models = ["PANEGNN", own_models.Empty, "own_models.Empty"]
    results = recbole_pane.compare(models, "toy", "out", **toy).results.filter(regex="@|auc")
    assert len(results) == 3
    assert len(results.drop_duplicates()) == 1


@pytest.mark.parametrize("name", ["Empty", "Plain", "PlainSigned", "MyBPR"])
def test_it_resumes_and_reopens_once_its_class_is_named(toy, name):
    model = getattr(own_models, name)
    whole = recbole_pane.run(model, "toy", **toy)
    path = recbole_pane.run(f"own_models.{name}", "toy", **toy | {"epochs": 2})["model_file"]
    with pytest.raises(PaneError, match="Name its class"):
        recbole_pane.run(resume=path)
    assert command.main([f"--resume={path}", f"--model=own_models.{name}", "--epochs=4"]) == 0
    assert_same_weights(whole, {"model_file": path})
    assert type(recbole_pane.load_data_and_model(path, model)[1]) is model


@pytest.mark.parametrize("name", ["Empty", "PlainSigned"])
def test_recboles_run_gives_it_our_protocol(toy, name):
    for model in (getattr(own_models, name), f"own_models.{name}"):
        assert run_recbole(model, "toy", config_dict=toy)["test_result"]["dislikeauc"] > 0


def test_recboles_run_leaves_a_plain_model_to_the_stock_protocol(toy):
    assert "dislikeauc" not in run_recbole(own_models.Plain, "toy", config_dict=toy)["test_result"]


@pytest.mark.parametrize("parent", SMALL_VAES)
def test_a_stock_models_subclass_has_its_defaults_loader_and_trainer(toy, parent):
    settings = toy | SMALL_VAES[parent] | {"epochs": 2}
    for run in (recbole_pane.run, run_recbole):
        stock, own = (
            run(model, "toy", config_dict=settings)["test_result"]
            for model in (parent, getattr(own_models, f"My{parent}"))
        )
        assert own == stock


def test_several_processes_train_it(toy):
    workers = {"nproc": 2, "ip": "127.0.0.1", "port": free_port()}
    shared = recbole_pane.run(own_models.Plain, "toy", **toy, **workers)["test_result"]
    alone = recbole_pane.run(own_models.Plain, "toy", **toy)["test_result"]
    assert shared == pytest.approx(alone, abs=2e-3)


def test_a_class_that_no_other_process_can_import_is_refused_there(toy):
    class Local(own_models.Plain):
        pass

    with pytest.raises(PaneError, match="module"):
        recbole_pane.run(Local, "toy", nproc=2, ip="127.0.0.1", port=free_port(), **toy)


def test_fit_takes_a_class_that_can_serve_and_refuses_another(ratings):
    settings = {"epochs": 2, "use_gpu": False}
    own, shipped = (
        recbole_pane.fit(ratings, model=model, **settings).recommend(["u0"])
        for model in (own_models.Empty, "PANEGNN")
    )
    pd.testing.assert_frame_equal(own, shipped)
    with pytest.raises(PaneError, match="could not serve"):
        recbole_pane.fit(ratings, model=own_models.Plain, **settings)


def test_a_lightgcn_trains_on_its_subclasss_embed(toy):
    class Unpropagated(recbole_pane.LightGCN):
        def embed(self):
            return self.get_ego_embeddings()

    own = trained(toy, Unpropagated)[0].train_loss_dict
    assert own == pytest.approx(trained(toy, "LightGCN", n_layers=0)[0].train_loss_dict)
