"""Runs that the first release saved, in format 1, with the answers that it gave."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from helpers import assert_close
from recbole.trainer import Trainer

import recbole_pane
from recbole_pane.storage.model_file import read_model_file

RELEASED = Path(__file__).parent / "released"
ANSWERS = json.loads((RELEASED / "answers.json").read_text())
RUNS = ["lightgcn", "ease", "pop", "itemknn", "resumable"]


@pytest.fixture(autouse=True)
def working_copy():
    shutil.copytree(RELEASED, ".", dirs_exist_ok=True)


def assert_released_answers(result, name):
    wanted = ANSWERS[name]
    assert {metric: result[metric] for metric in wanted} == pytest.approx(wanted, abs=1.1e-4)


@pytest.mark.parametrize("name", RUNS)
def test_a_released_run_opens_with_the_same_answers(name):
    config, model, *_, test = recbole_pane.load_data_and_model(f"{name}.npz")
    assert_released_answers(Trainer(config, model).evaluate(test, load_best_model=False), name)


@pytest.mark.parametrize("name", RUNS)
def test_a_released_run_that_had_ended_resumes_to_the_same_answers(name):
    assert_released_answers(recbole_pane.run(resume=f"{name}.npz")["test_result"], name)


def test_a_released_run_trains_on_to_the_same_weights():
    path = recbole_pane.run(resume="resumable.npz", epochs=8, use_gpu=False)["model_file"]
    table = read_model_file(path)["training"]["last"]["state_dict"]["interest.table"]
    assert_close(table[1:4], torch.tensor(ANSWERS["resumed_table"]), 1e-3)
