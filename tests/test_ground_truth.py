"""The settings that change what is a hit, and what is a candidate."""

import pytest
from helpers import pairs_of, prepare, split
from recbole.quick_start import run_recbole

import recbole_pane

LEAVE_ONE_OUT = {"split": {"LS": "valid_and_test"}, "order": "TO"}


def test_repeatable_gives_recboles_own_figures(toy):
    settings = toy | {"epochs": 1, "eval_step": 1, "eval_args": LEAVE_ONE_OUT, "load_col": None}
    wanted = run_recbole("EASE", "toy", config_dict=settings | {"repeatable": True})["test_result"]
    ours, masked = (
        recbole_pane.run("EASE", "toy", signed=False, repeatable=each, **settings)["test_result"]
        for each in (True, False)
    )
    assert ours == pytest.approx(wanted, abs=1.1e-4)
    assert ours["recall@10"] < masked["recall@10"]


@pytest.mark.parametrize("model", ["BPR", "NeuMF"])
@pytest.mark.parametrize("repeatable", [True, False])
def test_repeatable_negatives_may_be_rated_items(toy, model, repeatable):
    loader = prepare(toy, model, repeatable=repeatable)[1].train
    batch = next(iter(loader))
    if model == "BPR":
        users, items = batch["user_id"], batch["neg_item_id"]
        assert (items != batch["item_id"]).all()
    else:
        users, items = (batch[name][batch["label"] == 0] for name in ("user_id", "item_id"))
    drawn = set(zip(users.tolist(), items.tolist(), strict=True))
    assert bool(drawn & pairs_of(loader.dataset.rows.likes)) == repeatable


@pytest.mark.parametrize("threshold", [3, 5])
def test_test_threshold_moves_the_hits_and_not_the_training_rows(toy, threshold):
    usual = split(toy)
    train, valid, test = split(toy, test_threshold=threshold)
    for part in (valid, test):
        rows = part.rows
        assert pairs_of(rows.likes) == pairs_of(rows[rows.ratings >= threshold])
        assert pairs_of(rows.dislikes) == pairs_of(rows[rows.ratings < min(threshold, 4)])
        assert len(part) == len(rows.likes)
    assert train.rows.fingerprint() == usual[0].rows.fingerprint()
    refitted = train.with_valid(valid).rows
    assert refitted.fingerprint() == usual[0].with_valid(usual[1]).rows.fingerprint()
    assert f"ratings >= {threshold} are hits" in test.describe_protocol()
