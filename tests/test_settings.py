"""A setting works or is refused: every one that a model accepts changes something."""

import json
import logging
import re
import sys
from functools import partial
from pathlib import Path
from unittest.mock import MagicMock, Mock

import pytest
import torch
from helpers import make_ratings, write_dataset, write_split

import recbole_pane
from recbole_pane import PaneError
from recbole_pane.experiments.identity import data_identity
from recbole_pane.experiments.job import new_job
from recbole_pane.models.registry import ACCELERATED_MODELS, NEW_MODELS
from recbole_pane.training.config import build_config, usable_settings

FEATURES = {"load_col": None}
EXTRA = FEATURES | {"additional_feat_suffix": ["extra"], "alias_of_item_id": ["row"]}
STALLING = {"epochs": 20, "stopping_step": 0, "learning_rate": 0.1, "valid_metric": "MRR@10"}
PAPER = {"recipe": "paper"}
# A value other than the default, and the settings beside which it shows. A number or a switch
# that is not listed is moved from its default.
CHANGES = {
    "model": "Pop",
    "dataset": "other",
    "data_path": "elsewhere",
    "checkpoint_dir": "elsewhere",
    "state": "ERROR",
    "encoding": "utf-16",
    "seq_separator": ("|", FEATURES),
    "seq_len": ({"tags": 1}, FEATURES),
    "USER_ID_FIELD": "person",
    "ITEM_ID_FIELD": "thing",
    "RATING_FIELD": "timestamp",
    "TIME_FIELD": ("rating", {"eval_args": {"order": "TO"}}),
    "NEG_PREFIX": "other_",
    "LABEL_FIELD": ("liked", {"signed": False, "threshold": {"rating": 4}}),
    "threshold": ({"rating": 4}, {"signed": False}),
    "load_col": None,
    "unload_col": ({"item": ["price"]}, FEATURES),
    "additional_feat_suffix": (
        ["extra"],
        FEATURES | {"load_col": {"inter": "*", "extra": ["value"]}},
    ),
    "alias_of_item_id": (["maker"], FEATURES),
    "alias_of_user_id": (["maker"], FEATURES),
    "preload_weight": ({"row": "value"}, EXTRA),
    "numerical_features": (["price"], FEATURES),
    "discretization": (
        {"price": {"method": "ED", "bucket": 2}},
        FEATURES | {"numerical_features": ["price"]},
    ),
    "normalize_field": (["price"], FEATURES),
    "normalize_all": (True, FEATURES),
    "filter_inter_by_user_or_item": (False, FEATURES),
    "rm_dup_inter": "first",
    "val_interval": {"rating": "[2,inf)"},
    "user_inter_num_interval": "[12,inf)",
    "item_inter_num_interval": "[8,inf)",
    "benchmark_filename": ["train", "valid", "test"],
    "eval_args": {"order": "TO"},
    "folds": 3,
    "fold": (2, {"folds": 3}),
    "split_seed": 1,
    "like_threshold": 5,
    "dislike_threshold": 1,
    "test_threshold": 5,
    "seen_rating": 3,
    "metrics": ["Recall"],
    "topk": [3],
    "valid_metric": "Hit@10",
    "valid_users": 5,
    "eval_batch_size": 50,
    "tuned": (True, {"tuned_settings": {"BPR": {"embedding_size": 4}}}),
    "tuned_settings": ({"BPR": {"embedding_size": 4}}, {"tuned": True}),
    "learner": "sgd",
    "train_batch_size": 50,
    "train_neg_sample_args": {"sample_num": 2},
    "clip_grad_norm": {"max_norm": 1e-6},
    "stopping_step": (5, STALLING),
    "stopping_from": (20, STALLING),
    "stopping_noise": (100.0, {"epochs": 8, "stopping_step": 0, "valid_metric": "Hit@10"}),
    "gpu_id": ("", {"use_gpu": True}),
    "hidden_size_list": [8, 8],
    "type": "ND",
    "k": 3,
    "max_nodes_per_hop": 1,
    "averaged_checkpoints": (1, {"checkpoint_step": 1}),
    "checkpoint_step": 1,
    "warm_up_step": 0,
    "num_clusters": (3, {"warm_up_step": 0}),
    "proto_reg": (0.1, {"warm_up_step": 0}),
    "m_step": (1, {"warm_up_step": 0}),
    "recipe": "paper",
    "variant": "B",
    "interest_loss": "bpr",
    "disinterest_loss": "logistic",
    "initialisation": "xavier",
    "softmax": "sampled",
    "softmax_samples": (5, {"softmax": "sampled", "data_path": "many"}),
    "prior_strength": 20.0,
    "personal_limit": 0.3,
    "term_weights": {"popularity": 3.0},
    "account_quantile": (0.5, {"trend_weight": 1.0, "val_interval": {"rating": "[2,inf)"}}),
    "trend_half_life": (0.3, {"trend_weight": 1.0}),
    "contrastive_nodes": 5,
    "seen_weight": (0.5, {"seen_rating": 3}),
    "precision": "float32",
}
SMALL = {"IGMC": {"max_nodes_per_hop": 2}}
MODELS = [*NEW_MODELS, *ACCELERATED_MODELS]
# It repeats what valid_metric implies, and any other value is refused.
SHARED = sorted(usable_settings("BPR", {"folds": 3}) - {"valid_metric_bigger", "embedding_size"})


@pytest.fixture(autouse=True)
def small_data(monkeypatch):
    ratings = make_ratings(30, 40, 12)[:-2]
    # The first user rates one item again, later, and otherwise.
    ratings.loc[len(ratings)] = [*ratings.iloc[0][:2], ratings["rating"][0] % 5 + 1, 999]
    write_dataset("dataset", "toy", ratings)
    write_split("dataset", "toy", ratings)
    write_dataset("dataset", "other", ratings[::2])
    write_dataset("many", "toy", make_ratings(400, 40, 10))
    write_dataset("elsewhere", "toy", ratings[::2])
    items = [f"i{n}\t{n * n}\ta b|c\tm{n % 2}" for n in range(35)]
    header = "item_id:token\tprice:float\ttags:token_seq\tmaker:token"
    Path("dataset/toy/toy.item").write_text("\n".join([header, *items]))
    Path("dataset/toy/toy.extra").write_text("row:token\tvalue:float\ni1\t2\nnew\t3")
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")


@pytest.fixture(scope="module")
def unchanged():
    """The states that changes are compared with, which many of them share."""
    return {}


def moved(value):
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return value + (2 if value % 2 == 0 else 1)
    return 0.9 * value if isinstance(value, float) and value else 0.25


def change_of(model, name, beside):
    change = CHANGES.get(name, ())
    if name not in CHANGES:
        return moved(build_config(model, "toy", None, beside)[name]), beside
    value, more = change if isinstance(change, tuple) else (change, {})
    return value, beside | more


def trained_state(model, settings):
    """The data, the batches, the weights, the figures and the scores."""
    job = new_job(model, "toy", None, settings)
    parts = job.split()
    trainer, loaders = job.trainer(parts)
    valid = trainer.fit(loaders.train, loaders.valid, verbose=False, saved=False)
    batch = next(iter(loaders.train))
    pairs = loaders.test.dataset.inter_feat
    with torch.no_grad():
        scores = trainer.model.predict(pairs)
    return repr(
        [
            *(
                data_identity(parts),
                len(parts[2].masked),
                parts[0].field2type,
                parts[0]._preloaded_weight,
            ),
            *(
                batch.columns,
                len(loaders.test),
                trainer.train_loss_dict,
                trainer.progress.curve[0][0],
            ),
            *(valid, trainer.evaluate(loaders.test), scores.tolist()),
            [weights.sum().item() for weights in trainer.model.state_dict().values()],
        ]
    )


def own_settings():
    for model in MODELS:
        own = usable_settings(model, {}) - set(SHARED) - {"valid_metric_bigger"}
        yield from ((model, name, {}) for name in sorted(own))
    own = usable_settings("PANEGNN", PAPER) - usable_settings("PANEGNN", {}) - set(SHARED)
    yield from (("PANEGNN", name, PAPER) for name in sorted(own))


OF_THE_RUN = {
    *("model", "dataset", "checkpoint_dir", "state", "show_progress", "loss_decimal_place"),
    *("log_tensorboard", "log_wandb", "reproducibility"),
}
OF_THE_DEVICE = {"use_gpu", "gpu_id"}
OF_READING = {"encoding", "field_separator", "USER_ID_FIELD", "ITEM_ID_FIELD", "RATING_FIELD"}
OF_TRAINING = [name for name in SHARED if name not in OF_THE_RUN | OF_THE_DEVICE | OF_READING]


@pytest.mark.parametrize(
    ("model", "name", "beside"), [*(("BPR", name, {}) for name in OF_TRAINING), *own_settings()]
)
def test_it_changes_the_data_the_weights_or_the_figures(unchanged, model, name, beside):
    brief = {"use_gpu": False, "epochs": 2, "eval_step": 1} | SMALL.get(model, {})
    value, beside = change_of(model, name, brief | beside)
    key = repr((model, beside))
    if key not in unchanged:
        unchanged[key] = trained_state(model, beside)
    assert trained_state(model, beside | {name: value}) != unchanged[key]


@pytest.mark.parametrize("name", sorted(OF_THE_RUN))
def test_it_changes_what_a_run_prints_writes_or_switches_on(name, monkeypatch, capsys):
    wandb = MagicMock(run=None)
    wandb.init.side_effect = lambda **_: setattr(wandb, "run", MagicMock())
    monkeypatch.setitem(sys.modules, "wandb", wandb)
    monkeypatch.setattr(logging.getLogger(), "handlers", [])
    bars = []
    monkeypatch.setattr("tqdm.tqdm.update", lambda bar, *_: bars.append(bar.disable))
    switches = []
    monkeypatch.setattr("torch.Tensor.backward", lambda _: switches.append(cudnn.deterministic))
    cudnn = torch.backends.cudnn

    def observed(settings):
        before = set(Path().iterdir())
        result = recbole_pane.run(config_dict=settings)
        losses = re.findall(r"loss.*", capsys.readouterr().err)
        folders = set(Path().iterdir()) - before - {Path("log"), Path("saved")}
        return result["test_result"], losses, folders, wandb.init.called, bars[-1], switches[-1]

    brief = {"model": "BPR", "dataset": "toy", "use_gpu": False, "epochs": 1}
    brief |= {"log_tensorboard": False}
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    value, beside = change_of("BPR", name, brief)
    assert observed(beside) != observed(beside | {name: value})


@pytest.mark.parametrize("name", sorted(OF_READING - {"field_separator"}))
def test_it_changes_how_the_file_is_read(name):
    with pytest.raises(PaneError):
        new_job("BPR", "toy", None, {name: CHANGES[name]}).split()


def test_field_separator_opens_a_file_that_is_otherwise_refused():
    path = Path("dataset/toy/toy.inter")
    path.write_text(path.read_text().replace("\t", "^"))
    assert len(new_job("BPR", "toy", None, {"field_separator": "^"}).split()[0])
    with pytest.raises(PaneError):
        new_job("BPR", "toy", None, {}).split()


@pytest.mark.parametrize("settings", [{"use_gpu": False}, {"gpu_id": ""}])
def test_it_changes_the_device(settings, monkeypatch):
    gpu = torch.device("cuda", 0)
    monkeypatch.setattr("recbole_pane.training.config_layers.choose_device", lambda _: gpu)
    monkeypatch.setattr(torch.cuda, "set_device", Mock())
    assert build_config("BPR", "toy", None, {})["device"] == gpu
    assert build_config("BPR", "toy", None, settings)["device"].type == "cpu"


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("BPR", {"require_pow": True}),
        ("NeuMF", {"require_pow": True}),
        ("BPR", {"nproc": 2}),
        ("BPR", {"worker": 2}),
        ("BPR", {"save_dataset": True}),
        ("BPR", {"enable_scaler": True}),
        ("BPR", {"MAX_ITEM_LIST_LENGTH": 5}),
        ("BPR", {"kg_reverse_r": True}),
        ("BPR", {"tail_ratio": 0.2}),
        ("BPR", {"wandb_project": "mine"}),
        ("BPR", {"valid_metric_bigger": False}),
        ("BPR", {"unused_col": {"inter": ["timestamp"]}}),
        ("BPR", {"unload_col": {"inter": ["timestamp"]}}),
        ("BPR", {"like_threshold": 4, "signed": False}),
        ("BPR", {"test_threshold": 4, "signed": False}),
        ("BPR", {"eval_args": {"order": "TO"}, "benchmark_filename": ["a", "b", "c"]}),
        ("NeuMF", {"device": "cuda"}),
        ("RecVAE", {"stopping_from": 5}),
        ("EASE", {"train_batch_size": 64}),
        ("SiReN", {"train_neg_sample_args": {"sample_num": 2}}),
        ("PANEGNN", {"shuffle": False}),
        ("PANEGNN", {"adam_beta1": 0.5, "learner": "sgd"}),
        ("IGMC", {"repeatable": True}),
    ],
)
def test_one_that_would_do_nothing_is_refused(model, settings):
    with pytest.raises(PaneError, match=f"{next(iter(settings))} would have no effect"):
        build_config(model, "toy", None, settings)


READY = {"benchmark_filename": ["train", "valid", "test"]}
FOR_OTHERS = [
    ("epochs", {"epochs": 7}),
    ("stopping_step", {"stopping_step": 2}),
    ("order", READY | {"eval_args": {"order": "TO", "mode": "uni5"}}),
    ("split", READY | {"eval_args": {"split": {"RS": [6, 2, 2]}, "mode": "full"}}),
]


@pytest.mark.parametrize(("name", "settings"), FOR_OTHERS)
def test_one_for_other_jobs_is_refused_unless_it_is_shared(name, settings):
    for job in (recbole_pane.run, partial(recbole_pane.tune, output="out")):
        with pytest.raises(PaneError, match=f"{name} would have no effect"):
            job("EASE", "toy", **settings)
    Path("shared.json").write_text(json.dumps(settings))
    saved = recbole_pane.run("Pop", "toy", "shared.json")
    resumed = recbole_pane.run(resume=saved["model_file"])
    assert resumed["test_result"]["ndcg@10"] == saved["test_result"]["ndcg@10"]


def test_a_comparison_shares_epochs_but_gives_none_to_a_model_of_one_pass():
    assert len(recbole_pane.compare(["Pop", "BPR"], "toy", "out", epochs=2).results) == 2
    with pytest.raises(PaneError, match="epochs would have no effect"):
        recbole_pane.compare(["Pop:epochs=2", "BPR"], "toy", "out")


@pytest.mark.parametrize(
    "settings",
    [
        {"data_path": "dataset"},
        {"dataset": "toy"},
        {"model": "BPR"},
        {"epochs": 3},
        {"log_tensorboard": True},
    ],
)
def test_fit_refuses_one_that_would_do_nothing(settings):
    with pytest.raises(PaneError, match=f"{next(iter(settings))} would have no effect"):
        recbole_pane.fit(make_ratings(), config_dict=settings, model="EASE")
