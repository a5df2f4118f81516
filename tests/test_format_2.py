"""Files that the second release saved, with the answers that it gave."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
from helpers import assert_close

import recbole_pane
from recbole_pane import Recommender
from recbole_pane.storage.model_file import read_model_file

RELEASED = Path(__file__).parent / "released"
FOLDER = RELEASED / "format-2"
ANSWERS = json.loads((FOLDER / "answers.json").read_text())
MODELS = ["stars", "events", "ease", "resumable"]


def opened(name):
    table = pd.read_csv(FOLDER / ("events.csv" if name == "events" else "stars.csv"))
    return Recommender.load(FOLDER / f"{name}.npz", "cpu"), table


@pytest.mark.parametrize("name", MODELS)
def test_it_gives_the_same_answers(name):
    model, table = opened(name)
    newcomer = table[:6].assign(user_id="new").drop(columns="timestamp")
    known = table[:3].assign(user_id="u5", timestamp=1_700_000_000)
    answers = {
        "all": model.recommend(k=5),
        "newcomer": model.recommend(history=newcomer, k=5),
        "known": model.recommend(history=known, k=5),
        "predict": model.predict(table.iloc[::20, :2]),
    }
    rated = model.recommend(k=1000, include_rated=True)
    flagged = answers["predict"][["user_id", "item_id"]].merge(rated, "left")["filtered"]
    for request, answer in answers.items():
        expected = pd.DataFrame(ANSWERS[name][request]).astype({"dislike_probability": float})
        if request == "predict":
            expected["filtered"] |= flagged  # a disliked pair was not, in that release
        pd.testing.assert_frame_equal(answer, expected, check_dtype=False, atol=2e-3)


@pytest.mark.parametrize("name", MODELS)
def test_it_is_updated(name):
    model, table = opened(name)
    night = table[:12].assign(user_id="new", timestamp=1_700_000_000)
    model.update(night, "new.npz", forget="u1")
    users = set(Recommender.load("new.npz").recommend()["user_id"])
    assert users == {*table["user_id"], "new"} - {"u1"}


@pytest.mark.parametrize("first", [0, 100])
def test_events_that_it_holds_only_as_totals_count_once(first):
    model, table = opened("events")
    export = table.sort_values("timestamp")[first:]
    updated = model.update(export).update(export)
    assert updated.model.data.rows.fingerprint() == model.model.data.rows.fingerprint()
    purchase = export[export["event"] == "purchase"][:1].assign(timestamp=1_700_000_000)
    rows = updated.update(purchase).model.data.rows
    assert rows.weights.sum() == model.model.data.rows.weights.sum() + 3


def test_its_run_resumes_to_the_same_answers_and_weights():
    shutil.copytree(RELEASED / "dataset", "dataset")
    for copy in ("ended.npz", "longer.npz"):
        shutil.copy(FOLDER / "resumable.npz", copy)
    result = recbole_pane.run(resume="ended.npz")["test_result"]
    assert result == pytest.approx(ANSWERS["run"], abs=1.1e-4, nan_ok=True)
    path = recbole_pane.run(resume="longer.npz", epochs=8)["model_file"]
    table = read_model_file(path)["training"]["last"]["state_dict"]["interest.table"]
    assert_close(table[1:4], torch.tensor(ANSWERS["resumed_table"]), 1e-3)
