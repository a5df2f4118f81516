"""discover, next and again from one model, and what keeps each of them sound."""

import numpy as np
import pandas as pd
import pytest
from helpers import trained, write_dataset
from recbole.trainer import Trainer

import recbole_pane
from recbole_pane import PaneError

N_SERIES = 30
LEAVE_ONE_OUT = {"split": {"LS": "valid_and_test"}, "order": "TO"}


def make_series(n_users=400, seed=0):
    """Each user plays a few series of five parts in order, and plays part 0 of the first again."""
    random = np.random.default_rng(seed)
    rows = []
    for user in range(n_users):
        chosen = random.choice(N_SERIES, 3, replace=False)
        items = [f"{series}.{part}" for series in chosen for part in range(5)]
        items = items[: random.integers(12, 16)]
        times = np.sort(random.choice(10**6, len(items), replace=False))
        rows += [(user, item, "play", time) for item, time in zip(items, times, strict=True)]
        rows += [(user, items[0], "play", time) for time in random.integers(times[-1], 10**6, 2)]
        rows += [(user, f"other{random.integers(20)}", "hide", random.integers(10**6))]
    return pd.DataFrame(rows, columns=["user", "item", "event", "time"]).sort_values("time")


@pytest.fixture(scope="module")
def log():
    return make_series()


@pytest.fixture(scope="module")
def model(log):
    return recbole_pane.fit(log[:-600], use_gpu=False)


def visits(*steps):
    """A new user for each series, who does these things to its parts in turn."""
    rows = [
        (f"new{series}", item.format(series, (series + 1) % N_SERIES), event, 10**6 + time)
        for series in range(N_SERIES)
        for time, (item, event) in enumerate(steps)
    ]
    return pd.DataFrame(rows, columns=["user", "item", "event", "time"])


def share_with(lists, item):
    wanted = [item.format(user.removeprefix("new")) for user in lists["user_id"]]
    return (lists["item_id"] == wanted).sum() / N_SERIES


def test_next_follows_the_latest_like_and_not_an_earlier_one(model):
    history = visits(("{1}.0", "play"), ("{1}.1", "play"), ("{0}.0", "play"), ("{0}.1", "play"))
    assert share_with(model.recommend(k=1, history=history, scenario="next"), "{}.2") > 0.9
    backwards = history.assign(time=history["time"][::-1].to_numpy())
    assert share_with(model.recommend(k=1, history=backwards, scenario="next"), "{}.2") < 0.1


@pytest.mark.parametrize("scenario", ["discover", "next"])
def test_a_dislike_brings_no_sequel(model, scenario):
    history = visits(("{1}.0", "play"), ("{0}.0", "play"), ("{0}.0", "hide"))
    assert share_with(model.recommend(k=3, history=history, scenario=scenario), "{}.1") == 0


def test_again_lists_the_users_own_likes_and_the_repeated_one_first(model, log):
    plays = log[:-600].query("event == 'play'")
    counts = plays.groupby(["user", "item"]).size()
    lists = model.recommend(scenario="again").set_index(["user_id", "item_id"])
    assert lists.index.isin(counts.index).all()
    assert (lists["rank"][counts[counts > 1].index] == 1).mean() > 0.9
    hidden = pd.DataFrame({"user": [0], "item": [counts[0].idxmax()], "event": "hide"})
    again = model.recommend(history=hidden, scenario="again")
    assert len(again) and hidden["item"][0] not in set(again["item_id"])


def test_each_scenario_wins_its_own_evaluation(model, log):
    figures = {
        scenario: model.evaluate(log[-600:], k=3, scenario=scenario).known_users
        for scenario in ("discover", "next", "again")
    }
    for group in figures.values():
        assert group.model["ndcg@3"] > 1.2 * group.popularity["ndcg@3"]
        assert 0 < group.model["commonest@3"] < group.model["coverage@3"] <= 1
    assert figures["next"].model["ndcg@3"] > 0.7


@pytest.mark.parametrize(
    "options", [{}, {"scenario": "next"}, {"scenario": "again"}, {"novelty": 1}]
)
def test_the_terms_sum_to_the_served_score(model, options):
    why = model.explain(7, **options)
    first = model.recommend(7, 1, **options)
    assert why.item["item_id"][0] == first["item_id"][0]
    assert sum(why.terms.values()) == pytest.approx(first["score"][0], abs=1e-4)


def test_with_no_times_next_cannot_be_had(log):
    model = recbole_pane.fit(log.drop(columns="time"), epochs=5, use_gpu=False)
    with pytest.raises(PaneError, match="cannot be had: the model's rows have no times"):
        model.recommend(0, scenario="next")
    assert len(model.recommend(0, scenario="again")) == 10


def test_a_number_fixes_a_weight_in_every_scenario(log):
    fixed = {"popularity_weight": 0.25, "term_weights": {"follows": 0}, "gamma": 2}
    rule = recbole_pane.fit(log, epochs=5, use_gpu=False, **fixed).info()["rule"]
    for each in (rule, *rule["scenarios"].values()):
        assert (each["weights"]["popularity"], each["gamma"]) == (0.25, 2)
        assert "follows" not in each["weights"]
    with pytest.raises(PaneError, match="Did you mean 'follows'"):
        recbole_pane.fit(log, term_weights={"folows": 0})


@pytest.mark.parametrize("n_rows", [6, 40, 200])
def test_a_log_too_small_to_fit_weights_on_gets_sound_ones(log, n_rows):
    rows = log.sort_values(["user", "time"])[:n_rows]
    model = recbole_pane.fit(rows, epochs=10, use_gpu=False)
    rule = model.info()["rule"]
    for each in (rule, rule["scenarios"]["next"]):
        assert 0.3 < each["weights"]["interest"] < 1.5
        assert all(-0.5 < weight < 2 for weight in each["weights"].values())
    assert np.isfinite(model.recommend(0, scenario="again")["score"]).all()


def test_leave_one_out_reads_the_validation_row_in_recboles_own_evaluator(log):
    firsts = log.query("event == 'play'").drop_duplicates(["user", "item"])
    frame = firsts.drop(columns="event").set_axis(["user_id", "item_id", "timestamp"], axis=1)
    settings = write_dataset(".", "series", frame) | {"eval_args": LEAVE_ONE_OUT, "epochs": 30}
    settings |= {"topk": [1], "valid_metric": "NDCG@1"}
    trainer, loaders = trained(settings, dataset="series")
    ours = trainer.evaluate(loaders.test)
    stock = Trainer(trainer.config, trainer.model).evaluate(loaders.test, load_best_model=False)
    assert ours["ndcg@1"] == stock["ndcg@1"] > 0.9
    # A quarter of the validation rows begin a series, which nothing before them gives away.
    assert trainer.evaluate(loaders.valid)["ndcg@1"] < 0.85
    result = recbole_pane.run(dataset="series", **settings)
    lists = recbole_pane.Recommender.load(result["model_file"]).recommend(k=1, scenario="next")
    lasts = frame.groupby("user_id")["item_id"].last()[lists["user_id"].astype(int)]
    assert (lists["item_id"] == lasts.to_numpy()).mean() == pytest.approx(ours["ndcg@1"], abs=1e-4)


def test_one_greedy_account_moves_no_trend_and_decides_no_validation():
    random = np.random.default_rng(0)
    times = np.arange(6000)
    is_craze = (times > 5000) & (random.random(len(times)) < 0.3)
    items = np.where(is_craze, random.integers(5, size=6000), random.zipf(1.2, 6000) % 3000 + 5)
    rows = pd.DataFrame({"user": random.integers(1500, size=6000), "item": items, "time": times})
    greedy = pd.DataFrame({"user": -1, "item": np.arange(5, 5000)})
    greedy["time"] = 6000 + random.permutation(len(greedy))
    model = recbole_pane.fit(rows, epochs=10, use_gpu=False)
    anew = recbole_pane.fit(pd.concat([rows, greedy]), epochs=10, use_gpu=False)
    for each in (model, model.update(greedy), anew):
        assert set(each.recommend("nobody", 8, unknown="popular")["item_id"]) >= set(range(5))
    unguarded = recbole_pane.fit(rows, epochs=10, use_gpu=False, account_quantile=1).update(greedy)
    assert not set(unguarded.recommend("nobody", 8, unknown="popular")["item_id"]) >= set(range(5))
    assert anew.info()["validation"][-1]["users"] > 100
