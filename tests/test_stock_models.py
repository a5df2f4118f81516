"""RecBole's own models still train, save, reload and fine-tune once we are imported."""

import pickle
from pathlib import Path

import pytest
import torch
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.quick_start import load_data_and_model
from recbole.utils import get_model, get_trainer, init_seed
from stock_data import write_stock_dataset

import recbole_pane
from recbole_pane import PaneError
from recbole_pane.storage.model_file import read_model_file
from recbole_pane.training.config import usable_settings

SOFTMAX = {"train_neg_sample_args": None}
LABELLED = {"threshold": {"rating": 4}}
FEW_CANDIDATES = {"eval_args": {"mode": "uni5", "order": "TO", "split": {"LS": "valid_and_test"}}}
PRETRAIN = {"pretrain_epochs": 1, "save_step": 1}


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return write_stock_dataset(tmp_path_factory.mktemp("stock"))


def build(name, settings):
    config = Config(name, "tiny", config_dict=settings)
    init_seed(config["seed"], config["reproducibility"])
    train, valid, _ = data_preparation(config, create_dataset(config))
    model = get_model(name)(config, train.dataset)
    return get_trainer(config["MODEL_TYPE"], name)(config, model), train, valid


def train(name, settings):
    trainer, training, valid = build(name, settings)
    trainer.fit(training, valid, verbose=False)
    return trainer


def seeded_result(trainer, loader, **options):
    init_seed(0, True)
    return trainer.evaluate(loader, **options)


def assert_equal_weights(first, second, names=None):
    assert all(torch.equal(first[name], second[name]) for name in names or first)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("BPR", {}),
        ("SASRec", SOFTMAX),
        ("FM", LABELLED),
        ("RippleNet", {"n_memory": 2, "n_hop": 1}),
        # These have a trainer of their own, as have the knowledge-based and traditional ones.
        ("ItemKNN", {"k": 5}),
        ("MKR", {}),
        ("NCL", {}),
        ("RecVAE", {"hidden_dimension": 8, "latent_dimension": 4}),
        # These list a layer among their other parameters.
        ("FDSA", SOFTMAX),
        ("GRU4RecF", SOFTMAX),
        ("SASRecF", SOFTMAX),
        ("DIN", FEW_CANDIDATES),
        ("DIEN", FEW_CANDIDATES),
    ],
)
def test_a_stock_model_trains_saves_and_reloads(tiny, name, settings):
    trainer = train(name, tiny | settings)
    config, loaded, *_, test = load_data_and_model(trainer.saved_model_file)
    assert_equal_weights(trainer.model.state_dict(), loaded.state_dict())
    again = get_trainer(config["MODEL_TYPE"], name)(config, loaded)
    assert seeded_result(again, test, load_best_model=False) == seeded_result(trainer, test)


@pytest.mark.parametrize(("name", "settings"), [("GRU4RecF", SOFTMAX), ("CKE", {})])
def test_our_run_saves_them_too(tiny, name, settings):
    usable = {key: tiny[key] for key in tiny.keys() & usable_settings(name, {})}
    result = recbole_pane.run(name, "tiny", **usable, **settings)
    saved = read_model_file(result["model_file"])["state_dict"]
    assert_equal_weights(saved, load_data_and_model(result["model_file"])[1].state_dict())


@pytest.mark.parametrize(
    ("stages", "path_setting", "shared", "weight"),
    [
        (
            [("S3Rec", {"train_stage": stage}) for stage in ("pretrain", "finetune")],
            "pre_model_path",
            PRETRAIN | SOFTMAX,
            "item_embedding.weight",
        ),
        (
            [
                ("RaCT", {"train_stage": s})
                for s in ("actor_pretrain", "critic_pretrain", "finetune")
            ],
            "pre_model_path",
            PRETRAIN | {"metrics_k": 5, "mlp_hidden_size": [8]},
            "encoder.0.weight",
        ),
        ([("FISM", {}), ("NAIS", {})], "pretrain_path", {}, "item_src_embedding.weight"),
        (
            [("BPR", {}), ("ConvNCF", {"train_method": "after_pretrain", "eval_step": 0})],
            "pre_model_path",
            {"train_batch_size": 64},
            "item_embedding.weight",
        ),
        (
            [
                ("KD_DAGFM", {"phase": p})
                for p in ("teacher_training", "distillation", "finetuning")
            ],
            "warm_up",
            LABELLED,
            "token_embedding_table.embedding.weight",
        ),
    ],
    ids=["S3Rec", "RaCT", "NAIS", "ConvNCF", "KD_DAGFM"],
)
def test_each_stage_starts_from_the_one_before(tiny, stages, path_setting, shared, weight):
    name, settings = stages[0]
    earlier = train(name, tiny | shared | settings)
    for name, settings in stages[1:]:
        start = {path_setting: earlier.saved_model_file}
        later, training, valid = build(name, tiny | shared | settings | start)
        assert_equal_weights(earlier.model.state_dict(), later.model.state_dict(), [weight])
        later.fit(training, valid, verbose=False)
        earlier = later
    assert weight in load_data_and_model(earlier.saved_model_file)[1].state_dict()


def test_neumf_starts_from_checkpoints_dumps_or_bare_weights_but_no_pickle(tiny):
    mf = train("NeuMF", tiny | {"mlp_train": False, "mf_pretrain_path": "dumped.pth"})
    mlp = train("NeuMF", tiny | {"mf_train": False})
    weights = mf.model.state_dict()
    mf.model.dump_parameters()
    torch.save(weights, "bare.pth")
    settings = tiny | {"use_pretrain": True, "mlp_pretrain_path": mlp.saved_model_file}
    for path in (mf.saved_model_file, "dumped.pth", "bare.pth"):
        joined = build("NeuMF", settings | {"mf_pretrain_path": path})[0].model
        assert_equal_weights(weights, joined.state_dict(), ["item_mf_embedding.weight"])
    Path("pickle.pth").write_bytes(pickle.dumps(Path("an object"), protocol=2))
    with pytest.raises(PaneError, match="not safe to open"):
        build("NeuMF", settings | {"mf_pretrain_path": "pickle.pth"})
