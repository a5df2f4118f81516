"""What a catalogue's features do to the ranking."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import prepare, python, write_dataset
from scipy import sparse
from sklearn.preprocessing import normalize

import recbole_pane
from recbole_pane import Recommender
from recbole_pane.data.reading.catalogue import read_catalogue
from recbole_pane.data.reading.layout import Layout
from recbole_pane.ranking.features.description import Description
from recbole_pane.ranking.fitting.choice import fit_rule
from recbole_pane.ranking.kernels import strongest_links
from recbole_pane.ranking.rule import Rule
from recbole_pane.ranking.terms.alike import Alike

GENRES = ["comedy", "horror", "western", "opera"]
N_RATED = 160
# Items n and n + 160 have one series, and the last 40 have no rating.
ITEMS = pd.DataFrame(
    {
        "item_id": [f"i{number}" for number in range(200)],
        "title": [f"The long saga{number % N_RATED}, part {number}" for number in range(200)],
        "genre": GENRES * 50,
        "price": np.arange(200) % 4 + 0.5,
    }
)
UNRATED = ITEMS["item_id"][N_RATED:].tolist()
USERS = [f"u{number}" for number in range(40)]
QUICK = {"epochs": 20, "use_gpu": False}


def make_ratings(n_items=N_RATED, seed=0):
    """User n likes genre n, dislikes the next, and is undecided on the one after."""
    random = np.random.default_rng(seed)
    rows = [
        (f"u{user}", f"i{4 * place + (user + shift) % 4}", random.choice(stars))
        for user in range(240)
        for shift, count, stars in ((0, 12, [4, 5]), (1, 3, [1, 2]), (2, 2, [2, 4]))
        for place in random.choice(n_items // 4, count, replace=False)
    ]
    frame = pd.DataFrame(rows, columns=["user_id", "item_id", "rating"])
    return frame.assign(timestamp=random.permutation(len(frame)))


RATINGS = make_ratings()


def genres(ids):
    return ids.str[1:].astype(int) % 4


def share_in_own_genre(model):
    lists = model.recommend(USERS, 5, allow=UNRATED)
    assert len(lists) == 5 * len(USERS)
    return (genres(lists["item_id"]) == genres(lists["user_id"])).mean()


def describe(features=None, **columns):
    table = pd.DataFrame(columns).reset_index(names="item_id")
    return Description(read_catalogue(table, Layout()).with_features(features))


@pytest.fixture(scope="module")
def fitted():
    return recbole_pane.fit(RATINGS, items=ITEMS, **QUICK)


@pytest.fixture(scope="module")
def plain():
    return recbole_pane.fit(RATINGS, **QUICK)


def test_unrated_items_go_to_those_who_like_their_kind(fitted):
    assert share_in_own_genre(fitted) > 0.95
    chances = fitted.predict([("u0", "i196"), ("u0", "i197")])["dislike_probability"]
    assert chances[0] < 0.3 < 0.5 < chances[1]


def test_a_column_of_vectors_or_a_named_number_does_as_well(plain):
    noise = np.random.default_rng(0).normal(size=(200, 8))
    vectors = 5 + np.eye(8)[np.arange(200) % 4] + 0.1 * noise
    embedded = ITEMS[["item_id"]].assign(embedding=vectors.tolist())
    assert share_in_own_genre(plain.update(items=embedded)) > 0.95
    assert share_in_own_genre(plain.update(items=ITEMS, features="price")) > 0.95
    assert share_in_own_genre(plain.update(items=ITEMS[["item_id", "price"]])) < 0.5


@pytest.mark.parametrize(
    "titles",
    [
        ["红色连衣裙夏季", "蓝色连衣裙冬季", "不锈钢水壶", "水壶套装"],
        ["あかいくつした", "くつしたセット", "ステンレスなべ", "なべのふた"],
        ["เสื้อยืดสีแดง", "เสื้อยืดผู้ชาย", "หม้อหุงข้าว", "หม้อต้ม"],
        ["लाल किताब", "नई किताब", "काला जूता", "जूता"],
        ["КРАСНОЕ платье", "Платье, синее", "ＴＥＡ-pot", "green tea!"],
    ],
)
def test_words_are_found_in_any_script(titles):
    cosines, items = describe(title=[*titles, None]).nearest
    assert items[1:5, 0].tolist() == [2, 1, 4, 3]
    assert cosines[1:5, 0].min() > 0.5
    assert not cosines[5].any()


def test_the_links_are_the_largest_cosines_and_common_words_are_bounded(monkeypatch):
    rare = sparse.random_array((300, 150), density=0.02, rng=0, dtype=np.float32)
    rows = normalize(sparse.hstack([rare, np.full((300, 1), 0.1, np.float32)], "csr"))
    products = torch.from_numpy((rows @ rows.T).toarray()).fill_diagonal_(0)
    cosines, items = strongest_links.strongest_cosines(rows, 5)
    torch.testing.assert_close(cosines, products.topk(5).values)
    monkeypatch.setattr(strongest_links, "_MOST_HOLDERS", 80)
    bounded, items = strongest_links.strongest_cosines(rows, 5)
    torch.testing.assert_close(bounded, products.gather(1, items.long()))
    assert bounded.sum() > 0.9 * cosines.sum()


def test_a_dislike_counts_against_the_unrated_sequel(fitted):
    history = pd.DataFrame({"item_id": ["i0", "i4", "i12", "i16", "i8"], "rating": [5, 5, 5, 5, 1]})
    pairs = [("new", "i168"), ("new", "i180")]
    before, after = (
        fitted.predict(pairs, rows.assign(user_id="new")) for rows in (history[:-1], history)
    )
    losses = before["score"] - after["score"]
    assert losses[0] > losses[1] + 0.2
    assert after["dislike_probability"][0] > 2 * before["dislike_probability"][0]


def test_a_history_may_hold_only_unrated_items(fitted):
    history = pd.DataFrame({"item_id": ["i162", "i166", "i170"], "rating": 5})
    assert (genres(fitted.recommend(history=history)["item_id"]) == 2).mean() >= 0.8


def test_validation_cannot_tell_which_unrated_items_were_rated_later(monkeypatch):
    seen = []
    monkeypatch.setattr(
        "recbole_pane.training.validation.fit_rule",
        lambda choices, rows: seen.append(rows) or fit_rule(choices, rows),
    )
    twins = pd.DataFrame({"item_id": ["a", "b"], "title": "The long saga4", "genre": "comedy"})
    scores = []
    for launched in twins["item_id"]:
        late = [(user, item, 5, 10**6) for user in USERS[::4] for item in (launched, "unlisted")]
        rows = pd.concat([RATINGS[::4], pd.DataFrame(late, columns=RATINGS.columns)])
        recbole_pane.fit(rows, items=pd.concat([ITEMS, twins]), epochs=2, use_gpu=False)
        scorer = seen[-1].scorer
        *pair, unlisted = scorer.data.items.numbers(["a", "b", "unlisted"])
        assert seen[-1].barred.nonzero()[:, 0].tolist() == [0, unlisted]
        rule = Rule(dict.fromkeys(scorer.terms, 1.0), gamma=1.0, neighbour_weight=2.0)
        scores.append(scorer.scores(torch.arange(1, 41), rule).total[:, pair])
    torch.testing.assert_close(*scores)


def test_unrated_items_rank_higher_where_later_likes_go_to_them(fitted):
    late = make_ratings(200, seed=1).query("item_id in @UNRATED and rating > 3")[:200]
    rows = pd.concat([RATINGS, late.assign(timestamp=10**6)])
    launching = recbole_pane.fit(rows, items=ITEMS, **QUICK)
    low, high = (model.info()["rule"]["weights"]["unrated"] for model in (fitted, launching))
    assert high > low + 0.2


def test_features_that_predict_nothing_leave_rated_vectors_alone(plain):
    shuffled = ITEMS.assign(genre=np.random.default_rng(0).permutation(ITEMS["genre"]))
    models = plain, plain.update(items=shuffled), plain.update(items=ITEMS)
    trained, blind, informed = (m.model.ranker.scorer.item_vectors()[1:161] for m in models)
    torch.testing.assert_close(blind, trained)
    assert 0.9 < torch.cosine_similarity(informed, trained).mean() < 0.9999


def test_an_update_launches_items_with_no_training(plain, monkeypatch):
    monkeypatch.setattr("recbole_pane.training.fitting._train", lambda *_: pytest.fail("Trained."))
    first = plain.update(items=ITEMS[:180])
    assert first.info()["rule"]["weights"]["alike"] == Alike.start["discover"]
    first.update(items=ITEMS[180:], output="m.npz")
    model = Recommender.load("m.npz", "cpu")
    pd.testing.assert_frame_equal(model.recommend(), plain.update(items=ITEMS).recommend())
    assert share_in_own_genre(model) > 0.95
    monkeypatch.setattr(Description, "__init__", lambda *_: pytest.fail("Worked out anew."))
    repriced = model.update(items=ITEMS[["item_id"]].assign(price=1.5))
    pd.testing.assert_frame_equal(repriced.recommend(), model.recommend())


def test_an_unrated_item_takes_up_its_first_ratings(fitted):
    news = pd.DataFrame({"user_id": USERS[::4], "item_id": "i199", "rating": 5, "timestamp": 9000})
    updated = fitted.update(news)
    assert updated.info()["rule"] == fitted.info()["rule"]
    assert int(updated.model.is_unrated.sum()) == len(UNRATED) - 1
    before, after = (model.predict([("u100", "i199")])["score"][0] for model in (fitted, updated))
    assert after > before + 1


def test_serving_needs_no_scikit_learn(fitted):
    fitted.save("m.npz")
    code = """
import sys, recbole_pane
model = recbole_pane.Recommender.load("m.npz")
model.recommend("u0", new_items=1), model.similar("i170"), model.explain("u0", "i168")
print("sklearn" in sys.modules)
"""
    assert python(code) == "False\n"


def test_two_chance_buyers_do_not_decide_a_rare_items_neighbours(fitted):
    assert fitted.similar("i170", 3)["similar_item_id"][0] == "i10"
    chance = [(user, item, 5, 7) for user in ("u1", "u5") for item in ("i160", "i163")]
    rows = pd.concat([RATINGS, pd.DataFrame(chance, columns=RATINGS.columns)])
    model = recbole_pane.fit(rows, **QUICK)
    assert "i163" not in model.similar("i160")["similar_item_id"].tolist()
    assert (genres(model.update(items=ITEMS).similar("i160")["similar_item_id"]) == 0).all()


def test_explain_names_the_shared_features(fitted, plain):
    liked = RATINGS.query("user_id == 'u0' and rating > 3")["item_id"].str[1:].astype(int)
    first = liked[(liked % 4 == 0) & (liked < 40)].iloc[0]
    explanation = fitted.explain("u0", f"i{first + N_RATED}")
    shared = dict(explanation.shared.to_numpy())
    assert shared == {f"title: saga{first}": 1, "genre: comedy": 12}
    assert "genre: comedy" in str(explanation)
    assert sum(explanation.terms.values()) == pytest.approx(explanation.item["score"][0], abs=1e-4)
    assert plain.explain("u0").shared is None


def test_evaluate_reports_unrated_items_apart(fitted):
    later = make_ratings(200, seed=2)
    result = fitted.evaluate(later, 10)
    assert result.known_users == fitted.evaluate(later.query("item_id not in @UNRATED")).known_users
    likes = later.query("item_id in @UNRATED and rating > 3")
    lists = fitted.recommend(likes["user_id"].unique(), allow=UNRATED)
    hits = likes.merge(lists, "left", ["user_id", "item_id"])
    recall = hits["rank"].notna().groupby(hits["user_id"]).mean().mean()
    assert result.as_dict()["unrated_items"]["model"]["recall@10"] == round(recall, 4)
    assert "among the unrated items" in str(result)


def test_a_users_sources_are_bounded():
    everything = ITEMS[["item_id"]].assign(rating=5, timestamp=range(200))
    data = recbole_pane.fit(everything.assign(user_id="u"), items=ITEMS, epochs=1, like_threshold=4)
    sources = data.model.ranker.scorer.sources(Alike())
    latest = data.model.item_ids.numbers(ITEMS["item_id"][100:])
    assert sorted(sources.pattern.columns.tolist()) == sorted(latest)


def test_a_run_reads_the_item_file_that_load_col_asks_for():
    settings = write_dataset(".", "films", RATINGS) | {"epochs": 4, "eval_step": 2}
    header = ["item_id:token", "title:token_seq", "genre:token_seq", "price:float"]
    ITEMS.to_csv(Path("films", "films.item"), sep="\t", index=False, header=header)
    assert prepare(settings, dataset="films")[0].model.data.catalogue is None
    settings["load_col"] = {"inter": list(RATINGS), "item": ["item_id", "genre"]}
    trainer, loaders = prepare(settings, dataset="films")
    rules = []
    trainer.fit(
        loaders.train, loaders.valid, callback_fn=lambda *_: rules.append(trainer.model.rule)
    )
    assert [("alike" in rule.weights) for rule in (*rules, trainer.model.rule)] == [
        False,
        False,
        True,
    ]
    served = Recommender.load(trainer.saved_model_file, "cpu")
    assert served.info()["catalogue"]["columns"] == {"genre": "category"}
    assert share_in_own_genre(served) > 0.9
    _, reopened, *_, test = recbole_pane.load_data_and_model(trainer.saved_model_file)
    batch = {"user_id": torch.arange(1, 9)}
    scores = reopened.full_sort_predict(batch)
    assert len(scores) == 8 * test.dataset.item_num
    torch.testing.assert_close(scores, trainer.model.full_sort_predict(batch))


@pytest.mark.parametrize("settings", [{"recipe": "paper"}, {"variant": "A"}, {"eval_step": 0}])
def test_other_recipes_score_unrated_items(settings):
    model = recbole_pane.fit(RATINGS[::4], items=ITEMS, epochs=2, use_gpu=False, **settings)
    assert len(model.recommend("u0", allow=UNRATED)) == 10
    model.export("vectors.npz")
    assert np.isfinite(np.load("vectors.npz")["item_interest"]).all()


def test_a_dislike_reaches_unrated_items_where_training_met_none():
    log = RATINGS.query("rating > 3").drop(columns="rating")
    model = recbole_pane.fit(log, items=ITEMS, epochs=5, use_gpu=False)
    history = pd.DataFrame({"user_id": "new", "item_id": ["i0", "i8"], "rating": [5, 1]})
    table = model.predict([("new", "i168"), ("new", "i180")], history, like_threshold=4)
    assert table["dislike_probability"][0] > 2 * table["dislike_probability"][1]


def test_a_released_file_takes_a_catalogue():
    model = Recommender.load(Path(__file__).parent / "released/format-2/stars.npz", "cpu")
    old = model.model.item_ids.text_array[1].as_py()
    launched = model.update(items=pd.DataFrame({"item_id": [old, "new"], "genre": "opera"}))
    assert launched.similar("new", 1)["similar_item_id"].tolist() == [old]
