"""What a pair's events amount to, however they arrive."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch

import recbole_pane
from recbole_pane.data.dataset import Dataset
from recbole_pane.data.reading.layout import Layout
from recbole_pane.data.reading.ratings import read_ratings
from recbole_pane.data.signs import DISLIKE, LIKE, SEEN

KINDS = "buy=like:3,play=like,view=seen,hide=dislike,skip=return,unlike=undo"


def data_of(frame, **layout):
    return read_ratings(frame, Layout(**layout), remembered={}).data


def log_of(kinds, **columns):
    frame = pd.DataFrame({"user": "u", "item": "a", "event": kinds.split(), **columns})
    return data_of(frame, events=KINDS)


def outcome(data):
    return list(zip(data.rows.signs.tolist(), data.rows.amounts.tolist(), strict=True))


@pytest.mark.parametrize(
    ("kinds", "expected"),
    [
        ("play " * 20 + "skip", [(LIKE, 19)]),
        ("play skip", [(DISLIKE, 1)]),
        ("buy skip", [(DISLIKE, 1)]),
        ("buy buy skip", [(LIKE, 3)]),
        ("play skip play", [(LIKE, 1)]),
        ("view skip view", [(DISLIKE, 1)]),
        ("play " * 20 + "hide view", [(DISLIKE, 1)]),
        ("hide play view", [(LIKE, 1)]),
        ("play play unlike", []),
        ("hide unlike view", [(SEEN, 1)]),
        ("play skip skip unlike play", [(LIKE, 1)]),
        ("unlike", []),
    ],
)
def test_what_a_pairs_events_amount_to(kinds, expected):
    assert outcome(log_of(kinds)) == expected


@pytest.mark.parametrize(
    ("quantities", "expected"),
    [([12, -1], (LIKE, 11)), ([2, -2], (DISLIKE, 2)), ([0.1, 0.2, -0.3], (DISLIKE, 0.3))],
)
def test_a_negative_quantity_is_a_return(quantities, expected):
    data = data_of(pd.DataFrame({"user": "u", "item": "a", "quantity": quantities}))
    assert outcome(data) == [pytest.approx(expected)]


def test_the_later_of_a_matrixs_repeated_ratings_stands():
    matrix = scipy.sparse.coo_array(([2, 5, 2], ([0, 1, 0], [0, 1, 0])))
    assert data_of(matrix).rows.ratings.tolist() == [2, 5]


def test_events_are_in_order_of_user_time_and_arrival():
    frame = pd.DataFrame({"user": list("babab"), "item": list("zyxwv"), "time": [5, 9, 5, 1, 2]})
    data = data_of(frame)
    assert data.items.texts(data.events.items.numpy()).tolist() == list("wyvzx")
    assert Dataset.from_state(data.state()).rows.keys().equal(data.rows.keys())


@pytest.mark.parametrize("times", [{}, {"date": "2024-05-01"}])
def test_identical_events_of_one_file_are_repeats_and_a_second_sending_is_not(times):
    twice = log_of("play play", **times)
    assert outcome(twice.with_newer(twice)) == [(LIKE, 2)]
    assert outcome(twice.with_newer(log_of("play play play", **times))) == [(LIKE, 3)]


@pytest.mark.parametrize("times", [{}, {"time": [7, 8]}])
def test_untimed_events_are_the_latest_and_count_once(times):
    again = log_of("play")
    data = log_of("play hide", **times).with_newer(again)
    assert data.rows.signs.tolist() == [LIKE]
    assert outcome(data.with_newer(again)) == outcome(data)
    assert data.with_newer(log_of("hide")).with_newer(again).rows.signs.tolist() == [LIKE]


def test_newer_ids_are_appended_and_the_others_keep_their_numbers():
    old = data_of(pd.DataFrame({"user": ["m", "z"], "item": ["5", "7"]}))
    data = old.with_newer(data_of(pd.DataFrame({"user": ["a", "z"], "item": ["7.0", "1"]})))
    assert data.users.text_array.to_pylist()[1:] == ["m", "z", "a"]
    assert data.items.text_array.to_pylist()[1:] == ["5", "7", "1"]
    assert data.rows.items.tolist() == [1, 2, 3, 2]


def test_some_rows_are_kept_without_a_new_sort(ratings):
    data = data_of(pd.concat([ratings, ratings[::2].assign(rating=2.0)]))
    is_kept = torch.rand(len(data.rows)) < 0.5
    part = data.with_rows(is_kept)
    assert part.rows.fingerprint() == data.rows[is_kept].fingerprint()
    assert part.with_events(part.events).rows.fingerprint() == part.rows.fingerprint()


def random_log(random, kind):
    n_events = 400
    log = pd.DataFrame(
        {
            "user": [f"u{user}" for user in random.integers(12, size=n_events)],
            "item": [f"i{item}" for item in random.integers(14, size=n_events)],
            "day": np.sort(random.integers(10, size=n_events)),
        }
    )
    seconds = 0 if kind == "dates" else random.integers(3, size=n_events) * 3600
    log["time"] = 1_600_000_000 + log["day"] * 86_400 + seconds
    if kind == "stars":
        return log.assign(rating=random.integers(1, 6, n_events))
    if kind == "sales":
        return log.assign(quantity=random.choice([1, 1, 2, 6, -1, -2], n_events))
    kinds = ["buy", "play", "play", "play", "view", "view", "hide", "skip", "unlike"]
    return log.assign(event=random.choice(kinds, n_events))


def stored(recommender):
    """The events and the pairs, by id."""
    data = recommender.model.data
    tables = []
    for rows, order in ((data.events, ["users"]), (data.rows, ["users", "items"])):
        table = pd.DataFrame(rows.columns() | {"weights": rows.amounts})
        table["users"] = data.users.texts(rows.users.numpy())
        table["items"] = data.items.texts(rows.items.numpy())
        tables.append(table.sort_values(order, kind="stable", ignore_index=True))
    return tables


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["stars", "events", "dates", "sales"])
def test_however_a_log_is_cut_updates_store_what_one_fit_would(kind, seed):
    random = np.random.default_rng(seed)
    log = random_log(random, kind)
    options = {"model": "Pop", "eval_step": 0} | ({"events": KINDS} if "event" in log else {})

    def days(first, last):
        return log[log["day"].between(first, last)].drop(columns="day")

    model = recbole_pane.fit(days(0, 2), **options)
    closed = []
    for today in range(3, 10):
        if random.random() < 0.4:
            closed.append(f"u{random.integers(14)}")
        sendings = [days(today - random.integers(3), today)]
        if random.random() < 0.5:
            earlier = random.integers(today + 1)
            sendings.append(days(earlier, earlier))
        for table in sendings:
            model = model.update(table, forget=closed)
    whole = recbole_pane.fit(days(0, 9).query("user not in @closed"), **options)
    for ours, expected in zip(stored(model), stored(whole), strict=True):
        pd.testing.assert_frame_equal(ours, expected, check_like=True)
