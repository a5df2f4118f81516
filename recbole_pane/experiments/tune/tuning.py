"""Search a model's settings, then test the winner once."""

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from recbole_pane.errors import PaneError
from recbole_pane.experiments.job import new_job
from recbole_pane.experiments.run import without_nan
from recbole_pane.experiments.tune.cluster import ray_cluster
from recbole_pane.experiments.tune.sweep import Sweep
from recbole_pane.files import PathLike, write_text
from recbole_pane.settings.config import ConfigFiles, plain_settings

_OF_THIS_MACHINE = {"model", "dataset", "data_path", "checkpoint_dir", "gpu_id", "use_gpu"}


def tune(
    model: str,
    dataset: str,
    output: PathLike,
    config_files: ConfigFiles = None,
    config_dict: Mapping[str, Any] | None = None,
    *,
    trials: int | None = None,
    space: PathLike | Mapping[str, Any] | None = None,
    search: str = "bayes",
    time_budget: float | None = None,
    ray_address: str | None = None,
    parallel: int | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Write best.yaml, trials.csv, settings.png and result.json, and return the last one's content.

    Called again with the same `output`, it carries on from the trials that have ended.
    """
    if time_budget is not None and not time_budget > 0:
        raise PaneError(f"time_budget is {time_budget}, but must be above 0.")
    folder, job = (
        Path(output),
        new_job(model, dataset, config_files, {**(config_dict or {}), **settings}),
    )
    sweep = Sweep(job, space, search, trials)
    parts = job.split()
    cluster = partial(ray_cluster, ray_address, parallel, sweep.config["use_gpu"])
    best, defaults = sweep.run(parts, folder, cluster, time_budget)

    winner = job.with_settings(best.settings)
    given = (winner.shared | winner.settings).keys() - _OF_THIS_MACHINE
    chosen = {
        name: value for name, value in plain_settings(winner.config()).items() if name in given
    }
    write_text(folder / "best.yaml", yaml.safe_dump(chosen, allow_unicode=True))

    path, identity = folder / "result.json", winner.identity(parts)
    result = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    if result.get("identity") != identity:
        trainer, loaders = winner.trainer(parts)
        trainer.saved_model_file = str(folder.absolute() / "model.npz")
        trainer.fit(
            loaders.train, loaders.valid, verbose=False, show_progress=sweep.config["show_progress"]
        )
        result = {
            "identity": identity,
            "test_result": trainer.evaluate(loaders.test),
            "model_file": trainer.saved_model_file,
        }
    result |= {
        "best_settings": best.settings,
        "best_valid_score": best.score,
        "default_score": defaults.score,
    }
    write_text(path, json.dumps(without_nan(result), indent=2) + "\n")
    return result
