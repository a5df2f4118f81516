import logging
import os

# Threads that spin while they wait are very slow when other tests share the cores.
os.environ["OMP_WAIT_POLICY"] = "PASSIVE"

import pytest
import torch
from helpers import make_ratings, write_dataset

import recbole_pane


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    """RecBole writes into the working folder, and reads the command line."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr("sys.argv", ["test"])
    torch.manual_seed(0)
    torch.set_num_threads(1)
    logging.getLogger().setLevel(logging.WARNING)


@pytest.fixture
def quick_compare(monkeypatch):
    """With no plots, and without collecting all the other tests' garbage before each run."""
    compare = "recbole_pane.experiments.compare"
    monkeypatch.setattr(f"{compare}.report.plots.draw_all", lambda *_: {})
    monkeypatch.setattr(f"{compare}.measurement.release_freed_memory", lambda: None)


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs CUDA")
    return torch.device(request.param)


@pytest.fixture(scope="session")
def ratings():
    return make_ratings()


@pytest.fixture(scope="session")
def toy(ratings, tmp_path_factory):
    """Settings that find the data set `toy`, and train quickly on the CPU."""
    folder = tmp_path_factory.mktemp("data")
    write_dataset(folder, "toy", ratings)
    return {"data_path": str(folder), "use_gpu": False, "epochs": 4, "eval_step": 2}


@pytest.fixture(scope="session")
def crowd(tmp_path_factory):
    """Settings for a data set `toy` with enough test rows to show a learnt effect at any seed."""
    settings = write_dataset(tmp_path_factory.mktemp("crowd"), "toy", make_ratings(800, 120, 40))
    return settings | {"epochs": 30, "eval_step": 10, "eval_args": {"split": {"RS": [6, 1, 3]}}}


@pytest.fixture(scope="session")
def model_file(ratings, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.npz"
    recbole_pane.fit(ratings, path, epochs=40, use_gpu=False, gamma=1, delta=0.6)
    return path
