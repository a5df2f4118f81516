"""Bad input in Python raises PaneError, never a raw TypeError."""

import pytest

import recbole_pane
from recbole_pane import PaneError

WRONG = [object(), -1.5, [[None]], {1: 2}, b"\xff"]
COMMON = [
    "config_files",
    "config_dict",
    "epochs",
    "topk",
    "metrics",
    "eval_args",
    "seed",
    "data_path",
]
SETTINGS = [
    *("valid_metric", "load_col", "train_neg_sample_args", "benchmark_filename"),
    *("tuned_settings", "val_interval", "user_inter_num_interval", "gpu_id", "checkpoint_dir"),
    *("clip_grad_norm", "field_separator", "USER_ID_FIELD", "recipe", "encoding", "nproc"),
]
ARGUMENTS = {
    "run": ["model", "dataset", "resume", "result_file", "saved", *COMMON, *SETTINGS],
    "fit": ["ratings", "output", "model", "dataset", *COMMON],
    "compare": [
        *("models", "dataset", "output", "seeds", "folds", "trials", "vary", "ray", "ray_address"),
        *("parallel", *COMMON),
    ],
    "tune": [
        *("model", "dataset", "output", "trials", "space", "search", "time_budget", "ray_address"),
        *("parallel", *COMMON),
    ],
    "load_data_and_model": ["model_file"],
}


@pytest.mark.parametrize(
    ("function", "name"),
    [(function, name) for function in ARGUMENTS for name in ARGUMENTS[function]],
)
def test_a_wrong_argument_is_refused(toy, ratings, monkeypatch, function, name):
    place = "recbole_pane.experiments.tune.cluster._start_private"
    monkeypatch.setattr(place, lambda *_: pytest.fail("It got as far as Ray."))
    right = {
        "run": toy | {"model": "PANEGNN", "dataset": "toy"},
        "fit": {"ratings": ratings, "epochs": 1, "use_gpu": False},
        "compare": toy | {"models": ["BPR"], "dataset": "toy", "output": "out"},
        "tune": toy | {"model": "BPR", "dataset": "toy", "output": "out"},
        "load_data_and_model": {},
    }
    for value in WRONG:
        with pytest.raises(PaneError):
            getattr(recbole_pane, function)(**right[function] | {name: value})
