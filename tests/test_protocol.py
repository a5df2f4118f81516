import math

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import (
    PARTS,
    assert_same_weights,
    pairs_of,
    prepare,
    split,
    trained,
    write_dataset,
    write_split,
)
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.trainer import Trainer
from recbole.utils import init_seed

import recbole_pane
from recbole_pane.data.signs import Thresholds
from recbole_pane.ranking import best_items


@pytest.mark.parametrize(
    "eval_args",
    [
        {},
        {"split": {"RS": [7, 1, 2]}, "group_by": "none"},
        {"split": {"RS": [0.95, 0.02, 0.03]}, "order": "TO"},
        *[
            {"split": {"LS": mode}, "order": "TO"}
            for mode in ("valid_and_test", "valid_only", "test_only")
        ],
    ],
)
def test_splits_equal_recboles(ratings, tmp_path, eval_args):
    # Users with one, two or three ratings meet the special cases.
    frame = ratings[ratings.groupby("user_id").cumcount() <= ratings.index // 48]
    settings = write_dataset(tmp_path, "toy", frame) | {
        "eval_args": eval_args,
        "item_inter_num_interval": "[3,inf)",
    }
    config = Config("BPR", "toy", config_dict=settings | {"load_col": None})
    init_seed(config["seed"], True)
    for stock, ours in zip(create_dataset(config).build(), split(settings), strict=True):
        columns = (stock.inter_feat[name].tolist() for name in ("user_id", "item_id"))
        assert set(zip(*columns, strict=True)) == pairs_of(ours.rows)


def test_folds_test_every_row_once(toy, ratings):
    folds = [split(toy, folds=3, fold=fold) for fold in (1, 2, 3)]
    assert len(set().union(*(pairs_of(parts[2].rows) for parts in folds))) == len(ratings)
    assert sum(len(parts[2].rows) for parts in folds) == len(ratings)
    assert all(sum(len(part.rows) for part in parts) == len(ratings) for parts in folds)


@pytest.mark.parametrize(
    ("model", "signs"), [("PANEGNN", {1, 2, 4, 5}), ("LightGCN", {4, 5}), ("NeuMF", {4, 5})]
)
def test_what_each_model_trains_on_and_is_judged_by(toy, model, signs):
    train, valid, test = split(toy, model, dislike_threshold=2)
    assert set(train.inter_feat["rating"].tolist()) == signs
    assert set(test.inter_feat["rating"].tolist()) == {4, 5}
    assert pairs_of(valid.masked) == pairs_of(train.rows)
    assert pairs_of(test.masked) == pairs_of(train.rows) | pairs_of(valid.rows)
    assert pairs_of(split(toy, model, mask_valid=False)[2].masked) == pairs_of(train.rows)


def test_metrics_match_a_naive_loop(toy, device):
    metrics = ["Recall", "MRR", "NDCG", "Hit", "Precision", "MAP"]
    settings = {
        "topk": [3, 10],
        "metrics": metrics,
        "metric_decimal_place": 9,
        "eval_batch_size": 900,
    }
    trainer, loaders = trained(toy, use_gpu=device.type == "cuda", **settings)
    test, model = loaders.test.dataset, trainer.model
    scores = model.scores(torch.arange(model.n_users, device=device))
    ranking, t = scores.ranking(model.filter).tolist(), scores.disinterest.tolist()
    likes, dislikes, masked = map(pairs_of, (test.rows.likes, test.rows.dislikes, test.masked))
    rows = []
    for user in {user for user, _ in likes}:
        candidates = [item for item in range(1, model.n_items) if (user, item) not in masked]
        ranked, row = sorted(candidates, key=lambda item: -ranking[user][item]), {}
        n_likes = sum(u == user for u, _ in likes)
        for k in (3, 10):
            good, bad = (
                [r for r, item in enumerate(ranked[:k], 1) if (user, item) in held]
                for held in (likes, dislikes)
            )
            dcg = [
                sum(1 / math.log2(r + 1) for r in ranks)
                for ranks in (good, bad, range(1, min(k, n_likes) + 1))
            ]
            row |= {
                f"recall@{k}": len(good) / n_likes,
                f"precision@{k}": len(good) / k,
                f"hit@{k}": float(bool(good)),
                f"mrr@{k}": 1 / good[0] if good else 0,
                f"map@{k}": sum(n / r for n, r in enumerate(good, 1)) / min(k, n_likes),
                f"ndcg@{k}": dcg[0] / dcg[2],
                f"dislike@{k}": len(bad) / k,
                f"signedndcg@{k}": (dcg[0] - dcg[1]) / dcg[2],
            }
        rows.append(row)
    auc = np.mean([(np.sign(t[u][i] - t[v][j]) + 1) / 2 for u, i in dislikes for v, j in likes])
    wanted = pd.DataFrame(rows).mean().to_dict() | {"dislikeauc": auc}
    assert trainer.evaluate(loaders.test) == pytest.approx(wanted, abs=1e-6)


def test_the_stock_protocol_gives_recboles_figures(toy):
    trainer, loaders = trained(toy, "LightGCN", signed=False)
    config = Config("LightGCN", "toy", config_dict=toy)
    init_seed(config["seed"], True)
    test = data_preparation(config, create_dataset(config))[2]
    stock = Trainer(config, trainer.model).evaluate(test, load_best_model=False)
    assert trainer.evaluate(loaders.test) == pytest.approx(stock)


@pytest.mark.parametrize("fewest_pruned", [0, 10**9])
def test_panegnns_own_search_gives_recboles_figures(toy, monkeypatch, fewest_pruned):
    monkeypatch.setattr(best_items, "_FEWEST_PRUNED_SCORES", fewest_pruned)
    monkeypatch.setattr(best_items, "_MOST_SCORED_SHARE", 1)
    trainer, loaders = trained(toy, gamma=1.5, delta=0.6)
    stock = Trainer.evaluate(trainer, loaders.test, load_best_model=False)
    assert trainer.evaluate(loaders.test) == pytest.approx(stock, abs=1.1e-4)


@pytest.mark.parametrize("mode", ["uni5", "pop5"])
def test_sampled_candidates_are_shared_and_never_rated(toy, device, mode):
    settings = toy | {"eval_args": {"mode": mode}, "use_gpu": device.type == "cuda"}
    trainer, loaders = trained(settings)
    batches = [next(iter(each.test))[0] for each in (loaders, prepare(settings, "BPR")[1])]
    ours, theirs = (
        set(zip(b["user_id"].tolist(), b["item_id"].tolist(), strict=True)) for b in batches
    )
    test = loaders.test.dataset
    assert ours == theirs
    assert not ours & pairs_of(test.masked)
    assert ours > pairs_of(test.rows.likes)
    assert ours & pairs_of(test.rows.dislikes)
    stock = Trainer.evaluate(trainer, loaders.test, load_best_model=False)
    assert trainer.evaluate(loaders.test) == pytest.approx(stock, abs=1.1e-4)


@pytest.mark.parametrize(
    ("model", "own"),
    [
        ("PANEGNN", {"refit": True}),
        ("PANEGNN", {"recipe": "paper", "eval_args": {"mode": "pop5"}}),
        ("LightGCN", {"train_neg_sample_args": {"distribution": "popularity"}}),
        ("NeuMF", {"train_neg_sample_args": {"distribution": "popularity"}}),
    ],
)
def test_test_ratings_change_no_weight_and_no_choice(ratings, tmp_path, model, own):
    first, second = (
        recbole_pane.run(
            model,
            name,
            epochs=6,
            eval_step=2,
            **write_split(tmp_path, name, ratings, change),
            **own,
        )
        for name, change in (("same", None), ("changed", lambda stars: 12 - 2 * stars))
    )
    assert_same_weights(first, second)
    for choice in ("best_valid_result", "best_epochs", "filter"):
        assert first.get(choice) == second.get(choice)
    assert first["test_result"] != second["test_result"]


def test_a_repeated_pair_keeps_its_latest_rating_in_one_part(ratings, tmp_path):
    older = ratings.assign(rating=1.0, timestamp=-1)
    parts = split(write_dataset(tmp_path, "toy", pd.concat([ratings, older])))
    assert sum(len(part.rows) for part in parts) == len(ratings)
    assert sum(float(part.rows.ratings.sum()) for part in parts) == ratings["rating"].sum()


def test_ready_splits_lose_held_out_rows_that_were_trained_on(ratings, tmp_path):
    for part, rows in zip(PARTS, (ratings[:1500], ratings[1400:1700], ratings[1600:]), strict=True):
        settings = write_dataset(tmp_path, "toy", rows, part)
    assert [len(part.rows) for part in split(settings, benchmark_filename=PARTS)] == [
        1500,
        200,
        220,
    ]


@pytest.mark.parametrize(
    ("values", "like"), [([1, 2, 5], 3.5), ([4, 5], 3.5), ([0, 1], 1), ([-1, 1], 1)]
)
def test_the_usual_thresholds(values, like):
    assert Thresholds.settle(np.array(values, float), None, None).like == like


def test_a_rating_at_the_threshold_is_a_like_in_float32():
    assert Thresholds(3.7, 1.1).signs(np.float32([3.7, 2, 1.1])).tolist() == [1, 0, -1]


def test_ids_that_look_like_gaps_stay_ids(ratings, tmp_path):
    frame = ratings.replace({"user_id": {"u0": "NA", "u1": "007", "u2": "7"}})
    assert split(write_dataset(tmp_path, "toy", frame))[0].id2token(
        "user_id", [1, 2, 3]
    ).tolist() == ["NA", "007", "7"]


def test_validation_on_a_sample_of_users_leaves_the_test_whole(toy):
    trainer, loaders = prepare(toy, valid_users=10)
    assert len(trainer.validation_sample(loaders.train, loaders.valid).held_out.users) == 10
    assert len(trainer.hits(loaders.test).n_likes) == len(
        loaders.test.dataset.rows.likes.users.unique()
    )
