"""RecBole's own functions after the import, and the fault behind each repair."""

import io
import logging
import os
import pickle
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import python, run_documented, write_dataset
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.data.dataset import Dataset
from recbole.quick_start import load_data_and_model, objective_function, run_recbole
from recbole.trainer import HyperTuning
from recbole.utils import get_model, get_trainer
from recbole.utils.case_study import full_sort_topk

import recbole_pane
from recbole_pane import PaneError
from recbole_pane.models.registry import NEW_MODELS


@pytest.fixture(autouse=True)
def skip_recboles_second_of_watching_the_cpu(monkeypatch):
    monkeypatch.setattr("psutil.cpu_percent", lambda **_: 0)


def stock_model(name, settings):
    config = Config(name, "toy", config_dict=settings)
    train, *others = data_preparation(config, create_dataset(config))
    return config, get_model(name)(config, train.dataset), train, *others


def test_quick_start_and_case_study_with_recbole_imported_first(toy):
    code = f"""
from glob import glob
from recbole.quick_start import load_data_and_model, run_recbole
from recbole.utils.case_study import full_sort_topk
import recbole_pane
result = run_recbole(model="PANEGNN", dataset="toy", config_dict={toy})
config, model, dataset, train, valid, test = load_data_and_model(glob("saved/*")[0])
scores, items = full_sort_topk([1, 2], model, test, 5, config["device"])
print(result["test_result"], *dataset.id2token("item_id", items[0]), sep="\\n")
"""
    result, *items = python(code).splitlines()
    ours = recbole_pane.run("PANEGNN", "toy", **toy)
    assert result == str(ours["test_result"])
    assert (
        items
        == recbole_pane.Recommender.load(ours["model_file"]).recommend("u0", 5)["item_id"].tolist()
    )


@pytest.mark.parametrize("model", ["LightGCN", "NGCF", "NCL", "SGL", "EASE", "ItemKNN", "Pop"])
def test_stock_models_run_save_and_load_under_the_stock_protocol(toy, model):
    """Needs the NumPy aliases, kmeans_pytorch, dok_matrix, NCL's clusters and the checkpoints."""
    result = run_recbole(model, "toy", config_dict=toy | {"epochs": 2, "eval_step": 1})
    assert "dislikeauc" not in result["test_result"]
    [path] = Path("saved").iterdir()
    config, loaded, dataset, _, _, test = load_data_and_model(path)
    assert type(loaded) is get_model(model)
    assert type(dataset) is Dataset
    trainer = get_trainer(config["MODEL_TYPE"], model)(config, loaded)
    assert trainer.evaluate(test, load_best_model=False) == result["test_result"]
    assert full_sort_topk([1], loaded, test, 3)[1].shape == (1, 3)
    trainer.resume_checkpoint(path)
    assert trainer.start_epoch > 0


@pytest.mark.parametrize("model", NEW_MODELS)
def test_recboles_run_knows_our_models(toy, model):
    settings = toy | {"epochs": 1}
    ours = recbole_pane.run(model, "toy", **settings)["test_result"]
    assert run_recbole(model, "toy", config_dict=settings)["test_result"] == ours


def test_a_stock_model_gets_the_signed_protocol_on_request(toy):
    result = run_recbole("Pop", "toy", config_dict=toy | {"signed": True, "eval_step": 1})[
        "test_result"
    ]
    assert result == pytest.approx(
        recbole_pane.run("Pop", "toy", **toy | {"epochs": 1})["test_result"], abs=1.1e-4
    )


@pytest.mark.parametrize(
    ("model", "protocol"), [("EASE", "RecBole's stock"), ("PANEGNN", "signed")]
)
def test_recboles_run_names_its_protocol(toy, caplog, model, protocol):
    with caplog.at_level(logging.INFO):
        run_recbole(model, "toy", config_dict=toy | {"eval_step": 1})
    assert caplog.text.count("Protocol: ") == caplog.text.count(f"Protocol: {protocol}") == 1


def test_a_sequential_model_runs_through_our_command(toy):
    result = recbole_pane.run(
        "GRU4Rec",
        "toy",
        load_col=None,
        train_neg_sample_args=None,
        MAX_ITEM_LIST_LENGTH=3,
        **toy | {"epochs": 1},
    )
    assert result["test_result"]["hit@10"] > 0
    assert not torch.is_anomaly_enabled()


def test_two_trainers_in_one_second_get_two_files(toy):
    config, model, *_ = stock_model("BPR", toy)
    assert (
        len(
            {
                get_trainer(config["MODEL_TYPE"], "BPR")(config, model).saved_model_file
                for _ in range(2)
            }
        )
        == 2
    )


def test_ngcf_drops_nothing_in_evaluation(toy):
    model = stock_model("NGCF", toy)[1]
    assert not torch.equal(model()[0], model()[0])
    assert torch.equal(model.eval()()[0], model()[0])


def test_pop_counts_every_training_row_and_nothing_else(toy):
    config, model, train, *_ = stock_model("Pop", toy)
    get_trainer(config["MODEL_TYPE"], "Pop")(config, model).fit(train, saved=False)
    assert model.item_cnt.sum() == len(train.dataset)


def test_item_coverage_and_gauc_work_beside_the_signed_metrics(toy):
    result = recbole_pane.run("PANEGNN", "toy", metrics=["ItemCoverage", "GAUC"], **toy)[
        "test_result"
    ]
    assert 0 < result["itemcoverage@10"] <= 1
    assert result["gauc"] > 0.5
    assert "dislike@10" in result


def test_gaps_and_sequences_load_under_pandas_3(ratings, tmp_path):
    settings = write_dataset(
        tmp_path, "toy", ratings.assign(rating=ratings["rating"].mask(ratings.index == 0))
    )
    lines = [f"i{n}\t{'a b' if n % 2 else ''}" for n in range(90)]
    (tmp_path / "toy/toy.item").write_text("\n".join(["item_id:token\tgenre:token_seq", *lines]))
    dataset = create_dataset(Config("BPR", "toy", config_dict=settings | {"load_col": None}))
    assert dataset.inter_feat["rating"].notna().all()
    assert dataset.field2id_token["genre"].tolist() == ["[PAD]", "a", "b"]
    write_dataset(tmp_path, "toy", ratings)
    assert (
        recbole_pane.run("PANEGNN", "toy", epochs=2, load_col=None, **settings)["test_result"][
            "hit@10"
        ]
        > 0
    )


def test_config_evaluates_nothing_and_leaves_the_devices_alone(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    config = Config("BPR", "toy", config_dict={"wandb_project": "2020-1", "use_gpu": False})
    assert (config["wandb_project"], config["device"].type) == ("2020-1", "cpu")
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "3"
    Path("code.yaml").write_text("epochs: !!python/name:os.getcwd")
    with pytest.raises(PaneError, match="not valid YAML"):
        Config("BPR", "toy", ["code.yaml"])


def test_caches_are_never_unpickled(toy):
    Path("saved").mkdir()
    for name in ("toy-Dataset.pth", "toy-for-PANEGNN-dataloader.pth"):
        Path("saved", name).write_bytes(pickle.dumps("not a cache"))
    assert recbole_pane.run("PANEGNN", "toy", **toy)["test_result"]["hit@10"] > 0


def test_ml_100k_honours_data_path(ratings, tmp_path):
    config = Config("PANEGNN", "ml-100k", config_dict=write_dataset(tmp_path, "ml-100k", ratings))
    assert len(create_dataset(config)) == len(ratings)


def test_an_interrupted_download_does_not_block_the_next(toy, monkeypatch):
    archive, replies = io.BytesIO(), []
    with zipfile.ZipFile(archive, "w") as zipped:
        zipped.write(Path(toy["data_path"], "toy/toy.inter"), "Toy_Ratings.inter")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(archive.tell()))
            self.end_headers()
            replies.append(archive.getvalue()[: None if replies else 500])
            self.wfile.write(replies[-1])

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/Toy_Ratings.zip"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(Dataset, "_get_download_url", lambda *_, **__: url)
        with pytest.raises(PaneError, match="download"):
            recbole_pane.run("PANEGNN", "ml-1m", epochs=1)
        assert not list(Path("dataset").iterdir())
        assert recbole_pane.run("PANEGNN", "ml-1m", epochs=1)["test_result"]["hit@10"] > 0
        server.shutdown()


@pytest.mark.parametrize(("algo", "n_trials"), [("exhaustive", 12), ("random", 2), ("bayes", 2)])
def test_hyper_tuning(toy, algo, n_trials):
    Path("fixed.yaml").write_text(str({"model": "PANEGNN", "dataset": "toy", **toy, "epochs": 1}))
    space = "temperature choice [0.1,0.2,0.3,0.4]\nn_layers choice [1,2,3]"
    Path("space.hyper").write_text(space if algo == "exhaustive" else "temperature loguniform -2,0")
    tuning = HyperTuning(
        objective_function,
        params_file="space.hyper",
        fixed_config_file_list=["fixed.yaml"],
        algo=algo,
        max_evals=2,
        early_stop=3,
    )
    tuning.run()
    assert len(tuning.params2result) == n_trials
    assert tuning.best_score == np.max(tuning.score_list)


def test_the_documented_hyper_tuning_example(capsys):
    run_documented("experiments.md", "python")
    assert capsys.readouterr().out.splitlines()[-1].startswith("{'temperature': 0.")
