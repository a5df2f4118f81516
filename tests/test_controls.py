import json
from pathlib import Path

import pytest
import torch
from helpers import assert_close, split, write_split
from torch.nn.functional import binary_cross_entropy_with_logits

import recbole_pane
from recbole_pane import PaneError
from recbole_pane.experiments.compare.bias_filtered import BiasFiltered
from recbole_pane.ranking.bias_filter import dislike_biases

pytestmark = pytest.mark.usefixtures("quick_compare")


def compare(models, dataset, settings):
    comparison = recbole_pane.compare(models, dataset, "out", **settings)
    assert not comparison.failures
    return comparison.results.set_index("model")


def test_the_biases_minimise_the_penalised_logistic_loss(toy):
    train = split(toy)[0]
    rows = train.rows
    users, items = dislike_biases(train.data)
    sizes = (train.user_num, train.item_num, 1)
    wanted = [torch.zeros(size, dtype=torch.float64, requires_grad=True) for size in sizes]
    optimiser = torch.optim.LBFGS(wanted, max_iter=500, line_search_fn="strong_wolfe")

    def logits():
        return wanted[0][rows.users] + wanted[1][rows.items] + wanted[2]

    def loss():
        optimiser.zero_grad()
        disliked = (rows.signs < 0).double()
        value = binary_cross_entropy_with_logits(logits(), disliked, reduction="sum")
        value = value + 2 * (wanted[0].square().sum() + wanted[1].square().sum())
        value.backward()
        return value

    optimiser.step(loss)
    assert_close(users[rows.users] + items[rows.items], logits(), 5e-3)


@pytest.mark.parametrize("model", ["EASE", "LightGCN", "NeuMF", "RecVAE"])
def test_a_filter_of_biases_keeps_dislikes_out_of_any_models_lists(crowd, model):
    brief = crowd | {"epochs": 2, "eval_step": 2}
    results = compare([model, f"filtered={model}:bias_filter=True"], "toy", brief)
    assert results.loc["filtered", "dislikeauc"] > 0.75
    assert results.loc["filtered", "dislike@10"] < results.loc[model, "dislike@10"]
    assert "Controls: bias\\_filter for filtered." in Path("out/table.md").read_text()
    assert json.loads(Path("out/settings.json").read_text())[1]["settings"]["bias_filter"]


@pytest.mark.parametrize("refit", [False, True])
def test_all_ratings_trains_as_if_they_were_likes(ratings, tmp_path, refit):
    settings = write_split(tmp_path, "real", ratings) | {"like_threshold": 4, "refit": refit}
    write_split(tmp_path, "happy", ratings.assign(rating=5.0))
    Path("happy/happy.test.inter").write_text(Path("real/real.test.inter").read_text())
    control = compare(["EASE=EASE:all_ratings=True"], "real", settings)
    wanted = compare(["EASE"], "happy", settings)
    assert control.filter(like="@").equals(wanted.filter(like="@"))


def test_the_filter_is_chosen_before_a_refit_sees_the_validation_rows(toy, monkeypatch):
    n_rows = []
    choose = BiasFiltered.choose_rule

    def spy(control, valid):
        n_rows.append(len(control.baseline.data.rows))
        choose(control, valid)

    monkeypatch.setattr(BiasFiltered, "choose_rule", spy)
    compare(["EASE:bias_filter=True"], "toy", toy | {"refit": True})
    assert n_rows == [len(split(toy)[0].rows)]


@pytest.mark.parametrize(
    ("model", "settings", "words"),
    [
        ("PANEGNN:bias_filter=True", {}, "filter of its own"),
        ("IGMC:all_ratings=True", {}, "signed protocol"),
        ("EASE:bias_filter=True", {"signed": False}, "signed protocol"),
        ("EASE:all_ratings=3", {}, "all_ratings"),
    ],
)
def test_a_control_that_cannot_apply_is_refused(toy, model, settings, words):
    with pytest.raises(PaneError, match=words):
        compare([model], "toy", toy | settings)
